// The GPU back end on LibTorch's operators, with each step captured as a CUDA graph.
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>

#include <atomic>
#include <exception>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "trainers/libtorch/aten_network.h"
#include "trainers/libtorch/out_of_memory.h"

namespace lehr {
namespace {

/// All CUDA graphs share the state of LibTorch's random generator, and a device-wide
/// synchronization invalidates a stream capture. Graph replays therefore hold this lock in shared
/// mode, and all other graph operations in exclusive mode.
class CaptureLock {
 public:
  std::shared_lock<std::shared_mutex> lock_shared() {
    const std::scoped_lock entry(entry_mutex_);
    return std::shared_lock(mutex_);
  }
  std::unique_lock<std::shared_mutex> lock_exclusive() {
    const std::scoped_lock entry(entry_mutex_);
    return std::unique_lock(mutex_);
  }

  /// LibTorch cannot recover from a capture that did not end.
  std::atomic<bool> has_broken_capture = false;

 private:
  std::mutex entry_mutex_;  // Without it, continuous replays would starve a capture.
  std::shared_mutex mutex_;
};

CaptureLock& get_capture_lock() {
  static CaptureLock lock;
  return lock;
}

void check_status(cudaError_t status) {
  if (status != cudaSuccess) throw GpuError(cudaGetErrorString(status));
}

struct GpuMemoryInfo {
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;

  GpuMemoryInfo() { check_status(cudaMemGetInfo(&free_bytes, &total_bytes)); }
};

/// Runs a step eagerly on the first call, and as a captured CUDA graph afterwards.
class CudaGraphStep {
 public:
  explicit CudaGraphStep(StepFunction step) : step_(std::move(step)) {}
  CudaGraphStep(const CudaGraphStep&) = delete;
  CudaGraphStep& operator=(const CudaGraphStep&) = delete;
  ~CudaGraphStep() {
    const auto lock = get_capture_lock().lock_exclusive();
    graph_.reset();
  }

  void run() {
    if (!graph_) {
      const auto lock = get_capture_lock().lock_exclusive();
      // The warm-up run lets cuDNN and cuBLAS create handles and plans, which is not allowed during
      // a capture.
      if (!std::exchange(is_warm_, true)) {
        step_();
        return;
      }
      capture_graph();
    }
    const auto lock = get_capture_lock().lock_shared();
    graph_->replay();
  }

 private:
  void capture_graph() {
    // A capture can neither reuse nor free cached blocks. It needs about as much memory as the
    // warm-up run cached, so the slow emptyCache() is skipped while half of the memory is free.
    if (const GpuMemoryInfo memory; memory.free_bytes < memory.total_bytes / 2)
      c10::cuda::CUDACachingAllocator::emptyCache();
    auto graph = std::make_unique<at::cuda::CUDAGraph>();
    // Thread-local mode lets other trials' threads copy and score during the capture.
    graph->capture_begin({0, 0}, cudaStreamCaptureModeThreadLocal);
    std::exception_ptr failure;
    try {
      step_();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    try {
      graph->capture_end();
    } catch (const std::exception&) {
      get_capture_lock().has_broken_capture = true;
      throw;
    }
    if (failure) std::rethrow_exception(failure);
    graph_ = std::move(graph);
  }

  StepFunction step_;
  bool is_warm_ = false;
  std::unique_ptr<at::cuda::CUDAGraph> graph_;
};

StepFunction make_graph_step(StepFunction step) {
  return [graph_step = std::make_shared<CudaGraphStep>(std::move(step))] { graph_step->run(); };
}

/// Assigns a stream to the calling thread. LibTorch retains memory and workspaces for every stream
/// that it has used, so the streams of finished threads are reused. LibTorch's own pool would
/// assign one stream to several threads.
class StreamLease {
 public:
  explicit StreamLease(c10::DeviceIndex device) : device_(device) {
    const std::scoped_lock lock(get_pool().mutex);
    if (auto idle = get_pool().streams.extract(device)) {
      stream_ = idle.mapped();
    } else {
      check_status(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    }
    c10::cuda::setCurrentCUDAStream(c10::cuda::getStreamFromExternal(stream_, device));
  }
  StreamLease(const StreamLease&) = delete;
  StreamLease& operator=(const StreamLease&) = delete;
  ~StreamLease() {
    const std::scoped_lock lock(get_pool().mutex);
    get_pool().streams.emplace(device_, stream_);
  }

 private:
  struct Pool {
    std::mutex mutex;
    std::multimap<c10::DeviceIndex, cudaStream_t> streams;
  };

  static Pool& get_pool() {
    static Pool pool;
    return pool;
  }

  c10::DeviceIndex device_;
  cudaStream_t stream_ = nullptr;
};

void select_device(int index) {
  thread_local std::optional<StreamLease> lease;
  check_status(cudaSetDevice(index));
  lease.emplace(static_cast<c10::DeviceIndex>(index));
}

class LibTorchGpu final : public Gpu {
 public:
  explicit LibTorchGpu(int index)
      : index_(index),
        device_("cuda:" + std::to_string(index), static_cast<double>(GpuMemoryInfo().free_bytes),
                make_graph_step) {}

  void attach_thread() override { select_device(index_); }

  GpuStatus get_status() override {
    cudaDeviceProp properties{};
    check_status(cudaGetDeviceProperties(&properties, index_));
    return {properties.name, static_cast<double>(GpuMemoryInfo().free_bytes)};
  }

  std::unique_ptr<Network> make_network(const TrainingTask& task, const Weights& weights,
                                        Precision /*precision*/) override {
    return std::make_unique<OutOfMemoryTranslator>(
        [&] { return device_.make_network(task, weights); });
  }

  void release_memory() override {
    device_.clear_unused_examples();
    const auto lock = get_capture_lock().lock_exclusive();
    c10::cuda::CUDACachingAllocator::emptyCache();
  }

  bool is_healthy() override {
    std::ignore = cudaGetLastError();  // Clears the error unless the device is lost.
    return !get_capture_lock().has_broken_capture &&
           cudaStreamSynchronize(c10::cuda::getCurrentCUDAStream()) == cudaSuccess;
  }

 private:
  int index_;
  AtenDevice device_;
};

}  // namespace

void check_gpu_driver() {
  int version = 0;
  check_status(cudaDriverGetVersion(&version));
  if (version / 1000 < CUDART_VERSION / 1000) count_gpus();  // Throws the driver's message.
}

// c10::cuda::device_count() would turn the driver's message into a warning, and return 0.
int count_gpus() {
  int count = 0;
  check_status(cudaGetDeviceCount(&count));
  return count;
}

std::unique_ptr<Gpu> open_gpu(int index) {
  select_device(index);
  return std::make_unique<LibTorchGpu>(index);
}

}  // namespace lehr
