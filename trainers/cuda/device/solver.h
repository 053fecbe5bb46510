// The Adam and SGD updates.
#pragma once

#include "trainers/cuda/device/primitives.h"

namespace lehr::cuda {

/// Loading is separate from updating, so that callers can overlap the loads with other work.
template <int Size>
struct ParameterState {
  Vector<Size> values;
  Vector<Size> first_moments;
  Vector<Size> second_moments;
};

template <int Size>
LEHR_DEVICE ParameterState<Size> load_parameters(const float* data, int offset, int value_count) {
  return {load<Size>(data, offset), load<Size>(data + value_count, offset),
          load<Size>(data + value_count + value_count, offset)};
}

template <int Size>
LEHR_DEVICE void update_parameters(float* data, int offset, int value_count,
                                   const OptimizerStep& update, ParameterState<Size> state,
                                   const Vector<Size>& gradient) {
#pragma unroll
  for (int i = 0; i < Size; ++i) {
    const float decayed_gradient = gradient[i] + update.weight_decay * state.values[i];
    float& first = state.first_moments[i];
    float& second = state.second_moments[i];
    first = update.momentum * first + (update.is_adam ? 1 - update.momentum : 1) * decayed_gradient;
    float direction = first;
    if (update.is_adam) {
      second += update.one_minus_beta2 * (decayed_gradient * decayed_gradient - second);
      direction /= sqrtf(second) * update.bias_correction + update.epsilon;
    }
    state.values[i] -= update.learning_rate * direction;
  }
  store(data, offset, state.values);
  store(data + value_count, offset, state.first_moments);
  store(data + value_count + value_count, offset, state.second_moments);
}

LEHR_DEVICE void run_task(const ParameterUpdate& task, int block, Scratch& /*scratch*/) {
  const int value_count = task.solver.value_count;
  const int offset = (block * kThreadsPerBlock + get_thread()) * kVectorSize;
  if (offset >= value_count) return;
  const OptimizerStep update = *task.solver.update;
  const auto state = load_parameters<kVectorSize>(task.parameters, offset, value_count);
  Vector4 gradient{};
#pragma unroll 8
  for (int split = 0; split < task.split_count; ++split)
    accumulate(gradient, load<kVectorSize>(task.gradients, split * value_count + offset));
  update_parameters(task.parameters, offset, value_count, update, state, gradient);
}

}  // namespace lehr::cuda
