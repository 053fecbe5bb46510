// Devices, streams and memory, on the CUDA runtime.
#include "trainers/cuda/runtime.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "trainers/cuda/kernels.h"
#include "trainers/cuda/thread_stream.h"
#include "trainers/models/examples.h"

namespace lehr::cuda {
namespace {

constexpr std::size_t kStagingBytes = 2 << 20;

/// Copies go through a pinned ring buffer. From pageable memory they would block other threads.
class ThreadStream {
 public:
  ThreadStream() {
    cudaStream_t stream = nullptr;
    check_status(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreate");
    stream_.reset(stream);
    void* staging = nullptr;
    check_status(cudaMallocHost(&staging, kStagingBytes), "cudaMallocHost");
    staging_.reset(staging);
  }

  cudaStream_t get() const { return stream_.get(); }

  void synchronize() {
    check_status(cudaStreamSynchronize(get()), "cudaStreamSynchronize");
    used_bytes_ = 0;
  }

  /// Valid until the next synchronization.
  std::byte* reserve_staging(std::size_t byte_count) {
    if (used_bytes_ + byte_count > kStagingBytes) synchronize();
    std::byte* start = static_cast<std::byte*>(staging_.get()) + used_bytes_;
    used_bytes_ += (byte_count + 255) / 256 * 256;
    return start;
  }

 private:
  UniqueHandle<cudaStream_t, cudaStreamDestroy> stream_;
  UniqueHandle<void*, cudaFreeHost> staging_;
  std::size_t used_bytes_ = 0;
};

thread_local std::unique_ptr<ThreadStream> thread_stream;

int get_device() {
  int device = 0;
  check_status(cudaGetDevice(&device), "cudaGetDevice");
  return device;
}

cudaMemPool_t get_memory_pool() {
  cudaMemPool_t pool = nullptr;
  check_status(cudaDeviceGetDefaultMemPool(&pool, get_device()), "cudaDeviceGetDefaultMemPool");
  return pool;
}

void configure_memory_pool() {
  std::uint64_t threshold = std::numeric_limits<std::uint64_t>::max();
  check_status(
      cudaMemPoolSetAttribute(get_memory_pool(), cudaMemPoolAttrReleaseThreshold, &threshold),
      "cudaMemPoolSetAttribute");
  // Otherwise an allocation could make this stream wait for another trial's epoch.
  int is_allowed = 0;
  check_status(cudaMemPoolSetAttribute(get_memory_pool(), cudaMemPoolReuseAllowInternalDependencies,
                                       &is_allowed),
               "cudaMemPoolSetAttribute");
}

}  // namespace

void check_status(cudaError_t status, const char* operation) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears the error unless the device is lost.
  const std::string message =
      fmt::format("{}: {} ({})", operation, cudaGetErrorString(status), cudaGetErrorName(status));
  if (status == cudaErrorMemoryAllocation) throw GpuOutOfMemory(message);
  throw GpuError(message);
}

cudaStream_t get_stream() { return thread_stream->get(); }

void check_driver() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  void* symbol = driver != nullptr ? dlsym(driver, "cuDriverGetVersion") : nullptr;
  if (symbol == nullptr) throw GpuError("no NVIDIA driver is installed");
  int version = 0;
  reinterpret_cast<int (*)(int*)>(symbol)(&version);
  if (version / 1000 >= CUDART_VERSION / 1000) return;
  throw GpuError(fmt::format("{}: the driver supports CUDA {}.{}, and lehr needs {}.0",
                             cudaGetErrorString(cudaErrorInsufficientDriver), version / 1000,
                             version % 1000 / 10, CUDART_VERSION / 1000));
}

int count_devices() {
  int count = 0;
  check_status(cudaGetDeviceCount(&count), "cudaGetDeviceCount");
  return count;
}

void select_device(int index) {
  thread_stream.reset();
  // Blocking synchronization leaves the CPU cores to the threads that compute features.
  check_status(cudaInitDevice(index, cudaDeviceScheduleBlockingSync, cudaInitDeviceFlagsAreValid),
               "cudaInitDevice");
  check_status(cudaSetDevice(index), "cudaSetDevice");
  cudaFuncAttributes attributes{};
  check_status(cudaFuncGetAttributes(&attributes, get_phase_kernel()),
               "loading the kernels, which need compute capability 7.5 or later");
  configure_memory_pool();
  thread_stream = std::make_unique<ThreadStream>();
}

GpuStatus get_device_status() {
  cudaDeviceProp properties{};
  check_status(cudaGetDeviceProperties(&properties, get_device()), "cudaGetDeviceProperties");
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  check_status(cudaMemGetInfo(&free_bytes, &total_bytes), "cudaMemGetInfo");
  return {properties.name, static_cast<double>(free_bytes)};
}

void trim_memory() {
  synchronize();
  check_status(cudaMemPoolTrimTo(get_memory_pool(), 0), "cudaMemPoolTrimTo");
}

void synchronize() { thread_stream->synchronize(); }

std::shared_ptr<void> allocate_bytes(std::size_t byte_count) {
  void* data = nullptr;
  check_status(cudaMallocAsync(&data, byte_count, get_stream()), "cudaMallocAsync");
  std::shared_ptr<void> memory(data, [](void* pointer) { cudaFreeAsync(pointer, get_stream()); });
  clear_bytes(data, byte_count);
  return memory;
}

void clear_bytes(void* destination, std::size_t byte_count) {
  check_status(cudaMemsetAsync(destination, 0, byte_count, get_stream()), "cudaMemsetAsync");
}

void upload_bytes(void* destination, std::span<const std::byte> source) {
  for_each_batch(source, kStagingBytes, [&](std::span<const std::byte> chunk) {
    std::byte* staging = thread_stream->reserve_staging(chunk.size());
    std::ranges::copy(chunk, staging);
    check_status(
        cudaMemcpyAsync(static_cast<std::byte*>(destination) + (chunk.data() - source.data()),
                        staging, chunk.size(), cudaMemcpyHostToDevice, get_stream()),
        "cudaMemcpyAsync");
  });
}

void download_bytes(std::span<std::byte> destination, const void* source) {
  // A copy that waits for an epoch would hold up other streams' copies.
  synchronize();
  for (std::size_t offset = 0; offset < destination.size(); offset += kStagingBytes) {
    const std::size_t size = std::min(kStagingBytes, destination.size() - offset);
    std::byte* staging = thread_stream->reserve_staging(size);
    check_status(cudaMemcpyAsync(staging, static_cast<const std::byte*>(source) + offset, size,
                                 cudaMemcpyDeviceToHost, get_stream()),
                 "cudaMemcpyAsync");
    synchronize();
    std::copy_n(staging, size, &destination[offset]);
  }
}

}  // namespace lehr::cuda
