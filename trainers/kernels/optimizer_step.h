// The weight update of Adam and of SGD with momentum, as PyTorch defines them, including L2 weight
// decay.
#pragma once

#include <cstddef>

namespace lehr {

/// The scalar coefficients of one update.
struct OptimizerStep {
  bool is_adam = true;
  float learning_rate = 0;  ///< For Adam, already divided by 1 - beta1^step.
  float weight_decay = 0;
  float momentum = 0;         ///< For Adam, beta1.
  float one_minus_beta2 = 0;  ///< For Adam only.
  float bias_correction = 1;  ///< Adam's 1 / sqrt(1 - beta2^step).
  float epsilon = 0;
};

/// Updates `count` weights and their moments in place. SGD does not use `second_moments`.
void apply_optimizer_step(const OptimizerStep& step, const float* gradient, std::ptrdiff_t count,
                          float* weights, float* first_moments, float* second_moments);

}  // namespace lehr
