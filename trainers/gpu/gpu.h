// The interface of a GPU back end. A program links one: cuda/ or libtorch/.
#pragma once

#include "base/error.h"
#include "trainers/models/network.h"

namespace lehr {

/// The GPU cannot be used: the driver is missing or too old, the device is unsupported or lost, or
/// it computes wrong results.
class GpuError : public FatalError {
 public:
  using FatalError::FatalError;
};

class GpuOutOfMemory : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct GpuStatus {
  std::string name;
  double free_bytes = 0;
};

/// The precision of the GEMMs in training. A back end may be more precise than requested.
enum class Precision : std::uint8_t { tf32, float32 };

/// One GPU, shared by threads. It must outlive its networks.
class Gpu {
 public:
  Gpu() = default;
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  virtual ~Gpu() = default;

  /// Creates a stream for the calling thread, which is released when the thread exits. A thread
  /// must call this before any other method.
  virtual void attach_thread() = 0;
  virtual GpuStatus get_status() = 0;

  /// The network must be used and destroyed by the calling thread.
  virtual std::unique_ptr<Network> make_network(const TrainingTask& task, const Weights& weights,
                                                Precision precision) = 0;

  /// Frees cached examples and pooled memory that no network uses.
  virtual void release_memory() = 0;
  /// False after an error that makes the device unusable for the rest of the process.
  virtual bool is_healthy() = 0;
};

/// Throws GpuError if there is no driver, or if it is too old. It does not initialize the driver,
/// which can take a second.
void check_gpu_driver();

/// Counts the GPUs that are visible under CUDA_VISIBLE_DEVICES. Throws GpuError if there is none.
int count_gpus();

/// Attaches the calling thread. Throws GpuError or GpuOutOfMemory.
std::unique_ptr<Gpu> open_gpu(int index);

}  // namespace lehr
