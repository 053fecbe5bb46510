// Compares a GPU with the CPU kernels before a trial relies on it.
#pragma once

#include <mutex>
#include <set>

#include "trainers/gpu/gpu.h"

namespace lehr {

/// Scores one synthetic batch and trains on it, from `weights`, on the GPU and on the CPU. Throws
/// GpuError, which names the array, if the scores, the loss or an update differ beyond rounding.
void check_network(Gpu& gpu, const Architecture& architecture, int batch_size,
                   const Weights& weights);

/// The same for the Adam update, which does not depend on the network's shape.
void check_adam(Gpu& gpu);

/// Runs each check once. Thread-safe.
class SelfCheck {
 public:
  void check_once(Gpu& gpu, const TrainingTask& task, const Weights& weights);

 private:
  std::mutex mutex_;
  std::set<std::string> checked_shapes_;
};

}  // namespace lehr
