// The squash function of capsules, and its application to the class capsules.
#pragma once

#include "trainers/cuda/device/primitives.h"
#include "trainers/spec/architecture.h"

namespace lehr::cuda {

inline constexpr auto kSquashEpsilon = static_cast<float>(Capsules::kEpsilon);

/// squash(s) = factor * s, where q = s . s.
LEHR_DEVICE float get_squash_factor(float q) { return q / (1 + q) / sqrtf(q + kSquashEpsilon); }

/// The gradient with respect to s is factor * g + slope * (s . g) * s, where g is the gradient with
/// respect to squash(s).
LEHR_DEVICE float get_squash_slope(float q) {
  return (2 / (1 + q) - q / (q + kSquashEpsilon)) / (1 + q) / sqrtf(q + kSquashEpsilon);
}

LEHR_DEVICE float get_squashed_length(float q) {
  const float factor = get_squash_factor(q);
  return sqrtf(factor * factor * q + kSquashEpsilon);
}

/// Adds the partial sums of one vector of values, with each group of lanes taking some of them.
LEHR_DEVICE Vector4 sum_partial_capsules(const Squash& task, int offset) {
  const int tile_count = divide_up(task.shape.primary_count, Routing::kTilePrimaries);
  const int tile_stride = task.shape.get_class_offset(task.shape.get_padded_batch_size(), 0);
  Vector4 sums{};
#pragma unroll 4
  for (int tile = get_group(); tile < tile_count; tile += 8)
    accumulate(sums, load<kVectorSize>(task.partial_sums, tile * tile_stride + offset));
#pragma unroll
  for (int i = 0; i < kVectorSize; ++i) sums[i] = sum_lanes(sums[i], 4, kWarpSize);
  return sums;
}

/// A warp takes one class capsule of one example.
LEHR_DEVICE void run_task(const Squash& task, int block, Scratch& /*scratch*/) {
  const CapsuleShape shape = task.shape;
  const int index = block * kWarpsPerBlock + get_warp();
  if (index >= shape.batch_size * shape.class_count) return;
  const int offset = index * shape.get_padded_size();
  const int first_value = get_member() * kVectorSize;

  float squared_length = 0;
#pragma unroll 1
  for (int value = first_value; value < shape.get_padded_size(); value += CapsuleShape::kTileSize) {
    const Vector4 sums = sum_partial_capsules(task, offset + value);
#pragma unroll
    for (int i = 0; i < kVectorSize; ++i) squared_length += sums[i] * sums[i];
    if (get_group() == 0) store(task.sums, offset + value, sums);
  }
  squared_length = sum_group(squared_length);
  if (get_group() != 0) return;
  if (get_member() == 0) task.lengths[index] = get_squashed_length(squared_length);

  const float factor = get_squash_factor(squared_length);
  const int example = index / shape.class_count;
  const int class_index = index % shape.class_count;
#pragma unroll 1
  for (int value = first_value; value < shape.get_padded_size(); value += CapsuleShape::kTileSize) {
    const Vector4 sums = load<kVectorSize>(task.sums, offset + value);
    Vector4 agreement{};
    if (!task.is_first_iteration) agreement = load<kVectorSize>(task.agreement, offset + value);
#pragma unroll
    for (int i = 0; i < kVectorSize; ++i) {
      agreement[i] += factor * sums[i];
      if (task.decoder_input == nullptr || value + i >= shape.capsule_size) continue;
      task.decoder_input[example * task.decoder_stride + class_index * shape.capsule_size + value +
                         i] = task.labels[example] == class_index ? factor * sums[i] : 0;
    }
    store(task.agreement, offset + value, agreement);
  }
}

}  // namespace lehr::cuda
