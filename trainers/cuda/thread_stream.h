// CUDA error checks, handle ownership and the calling thread's stream, for runtime.cpp and
// program.cpp.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>

namespace lehr::cuda {

/// Throws GpuError or GpuOutOfMemory with the driver's message, unless `status` is cudaSuccess.
void check_status(cudaError_t status, const char* operation);

cudaStream_t get_stream();

/// Owns a CUDA handle. Errors of `Destroy` are ignored, since they recur at the next call.
template <typename Handle, cudaError_t (*Destroy)(Handle)>
struct HandleDeleter {
  void operator()(Handle handle) const { Destroy(handle); }
};
template <typename Handle, cudaError_t (*Destroy)(Handle)>
using UniqueHandle = std::unique_ptr<std::remove_pointer_t<Handle>, HandleDeleter<Handle, Destroy>>;

}  // namespace lehr::cuda
