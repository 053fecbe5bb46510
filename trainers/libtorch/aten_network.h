// A Network built on ATen operators and autograd. It is the reference for the CPU and CUDA kernels,
// and the network of the LibTorch back end.
#pragma once

#include "trainers/models/network.h"

namespace lehr {

using StepFunction = std::function<void()>;

/// A LibTorch device with its cache of examples, which is shared between threads.
class AtenDevice {
 public:
  /// `name` is `cpu` or `cuda:N`, and `free_bytes` determines the size of the example cache.
  /// `wrap_step` may replace a training step by a faster equivalent, such as a CUDA graph.
  explicit AtenDevice(const std::string& name, double free_bytes = 0,
                      std::function<StepFunction(StepFunction)> wrap_step = std::identity());
  AtenDevice(const AtenDevice&) = delete;
  AtenDevice& operator=(const AtenDevice&) = delete;
  ~AtenDevice();

  /// The device must outlive the network.
  std::unique_ptr<Network> make_network(const TrainingTask& task, const Weights& weights);

  /// Frees the examples that no network uses.
  void clear_unused_examples();

  class ExampleStore;

 private:
  std::unique_ptr<ExampleStore> store_;
  std::function<StepFunction(StepFunction)> wrap_step_;
};

}  // namespace lehr
