// Cross-entropy, the margin loss and the reconstruction loss, each with its gradient.
#pragma once

#include "trainers/cuda/device/squash.h"

namespace lehr::cuda {

/// A group of 4 lanes takes one example.
LEHR_DEVICE void run_task(const CrossEntropy& task, int block, Scratch& /*scratch*/) {
  const Targets targets = task.targets;
  const int index = (block * kThreadsPerBlock + get_thread()) / 4;
  const int example = std::min(index, targets.batch_size - 1);
  const int label = assume_global(targets.labels)[example];
  const double loss = assume_global(targets.losses)[index];
  const int offset = example * task.row_stride;
  const float* logits = assume_global(task.logits) + offset;
  float maximum = logits[0];
#pragma unroll 1
  for (int j = get_member(); j < targets.class_count; j += 4) maximum = fmaxf(maximum, logits[j]);
  maximum = fmaxf(maximum, shuffle_xor(maximum, 1));
  maximum = fmaxf(maximum, shuffle_xor(maximum, 2));
  const float weight = load_scalar(targets.class_weights, label);
  float total = 0;
#pragma unroll 1
  for (int j = get_member(); j < targets.class_count; j += 4) total += expf(logits[j] - maximum);
  total = sum_group(total);
  if (index >= targets.batch_size) return;

  const float gradient_scale = weight / static_cast<float>(targets.batch_size);
#pragma unroll 1
  for (int j = get_member(); j < targets.class_count; j += 4) {
    assume_global(task.logit_gradient)[offset + j] =
        gradient_scale * (expf(logits[j] - maximum) / total - (j == label ? 1.0F : 0.0F));
  }
  if (get_member() == 0) {
    assume_global(targets.losses)[index] =
        loss + weight * (logf(total) + (maximum - logits[label]));
  }
}

LEHR_DEVICE void run_task(const SquaredError& task, int block, Scratch& /*scratch*/) {
  constexpr int kCount = SquaredError::kValuesPerBlock / kThreadsPerBlock;
  const int value_count = task.batch_size * task.example_size;
  const int first_index = block * SquaredError::kValuesPerBlock + get_thread();
  std::array<float, kCount> errors{};
  std::array<int, kCount> offsets{};
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const int index = std::min(first_index + i * kThreadsPerBlock, value_count - 1);
    const int row = task.example_size_divisor.divide(index);
    const int column = index - row * task.example_size;
    offsets[i] = row * task.row_stride + column;
    errors[i] = load_scalar(task.prediction, offsets[i]) -
                load_scalar(task.target.data, task.target.get_offset(row, column));
  }
  const float slope = 2 * task.weight / static_cast<float>(task.batch_size);
  float squares = 0;
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    if (first_index + i * kThreadsPerBlock >= value_count) break;
    squares += errors[i] * errors[i];
    assume_global(task.prediction_gradient)[offsets[i]] = slope * errors[i];
  }
  squares = sum_lanes(squares, 1, kWarpSize);
  if (get_lane() == 0) task.losses[block * kWarpsPerBlock + get_warp()] += task.weight * squares;
}

/// A group of 4 lanes takes one class capsule of one example.
LEHR_DEVICE void run_task(const MarginLoss& task, int block, Scratch& /*scratch*/) {
  const Targets targets = task.targets;
  const int size = task.shape.capsule_size;
  const int capsule_count = targets.batch_size * targets.class_count;
  const int index = (block * kThreadsPerBlock + get_thread()) / 4;
  const int capsule = std::min(index, capsule_count - 1);
  const int example = capsule / targets.class_count;
  const int class_index = capsule % targets.class_count;
  const int label = assume_global(targets.labels)[example];
  const bool is_present = class_index == label;
  const int offset = task.shape.get_class_offset(example, class_index);
  const auto get_decoder_gradient = [&](int i) {
    if (task.decoder_gradient == nullptr || !is_present) return 0.0F;
    return load_scalar(task.decoder_gradient, example * task.decoder_stride + label * size + i);
  };

  float squared_length = 0;
  float decoder_product = 0;
#pragma unroll 4
  for (int i = get_member(); i < size; i += 4) {
    const float sum = load_scalar(task.sums, offset + i);
    squared_length += sum * sum;
    decoder_product += sum * get_decoder_gradient(i);
  }
  squared_length = sum_group(squared_length);
  decoder_product = sum_group(decoder_product);
  if (index >= capsule_count) return;

  const float factor = get_squash_factor(squared_length);
  const float length = get_squashed_length(squared_length);
  const float violation = is_present
                              ? -apply_relu(static_cast<float>(Capsules::kPresentMargin) - length)
                              : apply_relu(length - static_cast<float>(Capsules::kAbsentMargin));
  const float weight = load_scalar(targets.class_weights, label) *
                       (is_present ? 1 : static_cast<float>(Capsules::kAbsentWeight));
  if (get_member() == 0) targets.losses[index] += weight * violation * violation;

  // The gradient with respect to the squashed capsule is margin_slope * sums plus the decoder's
  // gradient.
  const float margin_slope =
      2 * weight * violation * factor / (length * static_cast<float>(targets.batch_size));
  const float radial =
      get_squash_slope(squared_length) * (margin_slope * squared_length + decoder_product);
#pragma unroll 4
  for (int i = get_member(); i < size; i += 4) {
    const float sum = load_scalar(task.sums, offset + i);
    assume_global(task.sum_gradient)[offset + i] =
        factor * (margin_slope * sum + get_decoder_gradient(i)) + radial * sum;
  }
}

}  // namespace lehr::cuda
