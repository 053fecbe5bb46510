// Runs one thread block of a phase.
#pragma once

#include "trainers/cuda/device/activation.h"
#include "trainers/cuda/device/copy.h"
#include "trainers/cuda/device/features.h"
#include "trainers/cuda/device/gemm.h"
#include "trainers/cuda/device/losses.h"
#include "trainers/cuda/device/routing_backward.h"

namespace lehr::cuda {

template <std::size_t Index = 0>
LEHR_DEVICE void dispatch_task(const PackedTask& task, int block, Scratch& scratch) {
  if (task.kind == Index) {
    using Alternative = std::variant_alternative_t<Index, Task>;
    run_task(*reinterpret_cast<const Alternative*>(task.bytes.data()), block, scratch);
  } else if constexpr (Index + 1 < std::variant_size_v<Task>) {
    dispatch_task<Index + 1>(task, block, scratch);
  }
}

struct TaskBlock {
  int task = 0;   ///< Within the phase.
  int block = 0;  ///< Within the task.
};

LEHR_DEVICE TaskBlock find_task(const Phase& phase, int block) {
  TaskBlock found{0, block};
#pragma unroll
  for (int i = 1; i < Phase::kMaxTasks; ++i) {
    if (i < phase.task_count && block >= phase.block_ends[i - 1])
      found = {i, block - phase.block_ends[i - 1]};
  }
  return found;
}

}  // namespace lehr::cuda
