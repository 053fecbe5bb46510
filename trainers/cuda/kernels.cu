#include "trainers/cuda/kernels.h"

// clang-format off
#include "trainers/cuda/device/intrinsics.cuh"
#include "trainers/cuda/device/block.h"
// clang-format on

namespace lehr::cuda {
namespace {

// Allows 128 registers for each thread. With fewer, the GEMM spills and is slower.
constexpr int kBlocksPerMultiprocessor = 512 / kThreadsPerBlock;

__global__ void __launch_bounds__(kThreadsPerBlock, kBlocksPerMultiprocessor)
    run_phase(const PackedTask* tasks, const __grid_constant__ Phase phase) {
  constexpr int kTaskWordCount = sizeof(PackedTask) / sizeof(int);
  static_assert(kTaskWordCount <= kThreadsPerBlock);
  alignas(Vector4) __shared__ Scratch scratch;
  alignas(PackedTask) __shared__ std::array<int, kTaskWordCount> task_words;

  const auto [task, block] = find_task(phase, blockIdx.x);
  if (threadIdx.x < kTaskWordCount) {
    task_words[threadIdx.x] =
        reinterpret_cast<const int*>(&tasks[phase.first_task + task])[threadIdx.x];
  }
#if __CUDA_ARCH__ >= 900
  // In the launch mode `overlapped`, waits for the previous phase and lets the next one start.
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  __syncthreads();
  dispatch_task(*reinterpret_cast<const PackedTask*>(task_words.data()), block, scratch);
}

}  // namespace

const void* get_phase_kernel() { return reinterpret_cast<const void*>(run_phase); }

}  // namespace lehr::cuda
