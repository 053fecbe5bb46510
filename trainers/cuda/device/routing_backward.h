// The backward pass of the capsule layer, in which the couplings are constants. A warp owns one
// primary capsule, so it can update that capsule's weights as soon as it has read them.
#pragma once

#include "trainers/cuda/device/routing.h"

namespace lehr::cuda {

/// Computes the gradient of one primary capsule for one tile of examples.
LEHR_DEVICE void compute_input_gradient(const Routing& task, int primary, int first_example) {
  const CapsuleShape shape = task.shape;
  const float scale = get_operand_scale(task.is_precise);
  const PrimaryPair inputs = load_primary(task, first_example, primary);
  SumFragment<1, 1> sums{};
#pragma unroll 1
  for (int label = 0; label < shape.class_count; ++label) {
    const int coupling_offset =
        get_coupling_offset(shape, primary, label, get_lane_example(first_example, 0));
    const float upper_coupling = scale * load_scalar(task.couplings, coupling_offset);
    const float lower_coupling = scale * load_scalar(task.couplings, coupling_offset + 8);
#pragma unroll 1
    for (int first = 0; first < shape.get_padded_size(); first += CapsuleShape::kTileSize) {
      const int value = first + kVectorSize * get_member();
      const auto load_gradient = [&](int i) {
        const int example = get_lane_example(first_example, i);
        return load<kVectorSize>(task.sum_gradient, shape.get_class_offset(example, label) + value);
      };
      const Vector4 upper = load_gradient(0);
      const Vector4 lower = load_gradient(1);
      Vector4 weights{};
#pragma unroll
      for (int k = 0; k < kVectorSize; ++k) {
        weights[k] = load_scalar(task.weights,
                                 get_weight_offset(shape, primary, label, value + k) + get_group());
      }
#pragma unroll
      for (int k = 0; k < kVectorSize; k += 2) {
        const PrimaryPair pair{{{{upper[k], upper[k + 1]}}, {{lower[k], lower[k + 1]}}}};
        multiply(sums, make_left_fragment(pair, upper_coupling, lower_coupling),
                 RightFragment<1>{{{scale * weights[k], scale * weights[k + 1]}}}, task.is_precise);
      }
    }
  }
#pragma unroll
  for (std::size_t i = 0; i < 2; ++i) {
    const Vector2 gradient{{sums[0][0][2 * i], sums[0][0][2 * i + 1]}};
    const float squared_length = get_dot_product(inputs[i], inputs[i]);
    const float radial = get_squash_slope(squared_length) * get_dot_product(inputs[i], gradient);
    const int example = get_lane_example(first_example, static_cast<int>(i));
    if (example >= shape.batch_size) continue;
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      assume_global(task.input_gradient)[get_input_offset(task.input, example, primary, j)] =
          get_squash_factor(squared_length) * gradient[j] + radial * inputs[i][j];
    }
  }
}

/// Updates the weights from one primary capsule to a tile of values of one class capsule.
LEHR_DEVICE void update_routing_weights(const Routing& task, const OptimizerStep& update,
                                        int primary, int label, int first_value) {
  const CapsuleShape shape = task.shape;
  const float scale = get_operand_scale(task.is_precise);
  const int value_count = task.solver.value_count;
  // A lane's two rows of the product are adjacent values, which it can load as one vector.
  const int value = first_value + 2 * get_group();
  const int offset = get_weight_offset(shape, primary, label, value) + 2 * get_member();
  const std::array states{load_parameters<2>(task.weights, offset, value_count),
                          load_parameters<2>(task.weights, offset + kPrimarySize, value_count)};
  SumFragment<1, 1> sums{};
#pragma unroll 2
  for (int first_example = 0; first_example < shape.batch_size; first_example += 8) {
    LeftFragment<1> gradients{};
    RightFragment<1> primaries{};
#pragma unroll
    for (std::size_t k = 0; k < 2; ++k) {
      // The padded examples have a gradient of zero.
      const int example = first_example + get_member() + 4 * static_cast<int>(k);
      const float coupling =
          scale * load_scalar(task.couplings, get_coupling_offset(shape, primary, label, example));
      const Vector2 gradient =
          load<2>(task.sum_gradient, shape.get_class_offset(example, label) + value);
      gradients[0][2 * k] = coupling * gradient[0];
      gradients[0][2 * k + 1] = coupling * gradient[1];
      const int row = primary * shape.get_padded_batch_size() + example;
      primaries[0][k] = scale * load_scalar(task.primaries, row * kPrimarySize + get_group());
    }
    multiply(sums, gradients, primaries, task.is_precise);
  }
#pragma unroll
  for (std::size_t i = 0; i < 2; ++i) {
    update_parameters(task.weights, offset + static_cast<int>(i) * kPrimarySize, value_count,
                      update, states[i], Vector2{{sums[0][0][2 * i], sums[0][0][2 * i + 1]}});
  }
}

LEHR_DEVICE void run_routing_backward(const Routing& task, int block) {
  const CapsuleShape shape = task.shape;
  const int primary = block * kWarpsPerBlock + get_warp();
  if (primary >= shape.primary_count) return;
  const OptimizerStep update = *task.solver.update;
#pragma unroll 1
  for (int example = 0; example < shape.batch_size; example += CapsuleShape::kTileSize)
    compute_input_gradient(task, primary, example);
#pragma unroll 1
  for (int label = 0; label < shape.class_count; ++label) {
#pragma unroll 1
    for (int value = 0; value < shape.get_padded_size(); value += CapsuleShape::kTileSize)
      update_routing_weights(task, update, primary, label, value);
  }
}

LEHR_DEVICE void run_task(const Routing& task, int block, Scratch& scratch) {
  if (task.is_backward) {
    run_routing_backward(task, block);
  } else {
    run_routing_forward(task, block, scratch);
  }
}

}  // namespace lehr::cuda
