// Moves examples, scores and weights between layouts, and advances the batch cursor.
#pragma once

#include "trainers/cuda/device/primitives.h"

namespace lehr::cuda {

LEHR_DEVICE void run_task(const Gather& task, int block, Scratch& /*scratch*/) {
  constexpr int kCount = Gather::kValuesPerBlock / kThreadsPerBlock;
  const int first_position = *assume_global(task.cursor) * task.cursor_stride;
  const auto get_example = [&](int row) {
    const int position = std::min(first_position + row, task.example_count - 1);
    return task.order != nullptr ? assume_global(task.order)[position] : position;
  };
  const int value_count = task.batch_size * task.example_size;
  std::array<float, kCount> values{};
  std::array<int, kCount> offsets{};
  // Threads past the end load the last value, which keeps the loads unconditional.
  const int first_index = block * Gather::kValuesPerBlock + get_thread();
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const int index = std::min(first_index + i * kThreadsPerBlock, value_count - 1);
    const int row = task.example_size_divisor.divide(index);
    const int column = index - row * task.example_size;
    values[i] =
        load_scalar(task.examples + std::ptrdiff_t{get_example(row)} * task.example_size, column);
    offsets[i] = task.input.get_offset(row, column);
  }
  for (int row = get_thread(); block == 0 && row < task.batch_size; row += kThreadsPerBlock)
    assume_global(task.labels)[row] = assume_global(task.example_labels)[get_example(row)];
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    if (first_index + i * kThreadsPerBlock < value_count)
      assume_global(task.input.data)[offsets[i]] = values[i];
  }
}

LEHR_DEVICE void run_task(const AdvanceCursor& task, int /*block*/, Scratch& /*scratch*/) {
  if (get_thread() != 0) return;
  const int step = *task.cursor;
  if (task.schedule != nullptr) *task.update = task.schedule[step];
  *task.cursor = step + 1;
}

LEHR_DEVICE void run_task(const Copy& task, int block, Scratch& /*scratch*/) {
  float* destination = task.destination;
  if (task.cursor != nullptr) destination += std::ptrdiff_t{*task.cursor} * task.cursor_stride;
  const int end = std::min(task.value_count, (block + 1) * Copy::kValuesPerBlock);
#pragma unroll 1
  for (int i = block * Copy::kValuesPerBlock + get_thread(); i < end; i += kThreadsPerBlock)
    destination[task.destination_map.get_offset(i)] = task.source[task.source_map.get_offset(i)];
}

}  // namespace lehr::cuda
