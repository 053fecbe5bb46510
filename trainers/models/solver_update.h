// Computes the coefficients of an Adam or SGD step, for both the CPU and the CUDA kernels.
#pragma once

#include <cmath>
#include <cstdint>

#include "trainers/kernels/optimizer_step.h"
#include "trainers/spec/settings.h"

namespace lehr {

/// `step` is 1 for the first update.
inline OptimizerStep make_optimizer_step(const SolverConfig& solver, double learning_rate,
                                         std::int64_t step) {
  const auto weight_decay = static_cast<float>(solver.weight_decay);
  if (solver.kind == SolverConfig::Kind::sgd) {
    return {false, static_cast<float>(learning_rate), weight_decay,
            static_cast<float>(solver.momentum)};
  }
  return {.learning_rate =
              static_cast<float>(learning_rate / (1 - std::pow(SolverConfig::kBeta1, step))),
          .weight_decay = weight_decay,
          .momentum = static_cast<float>(SolverConfig::kBeta1),
          .one_minus_beta2 = static_cast<float>(1 - SolverConfig::kBeta2),
          .bias_correction =
              static_cast<float>(1 / std::sqrt(1 - std::pow(SolverConfig::kBeta2, step))),
          .epsilon = static_cast<float>(SolverConfig::kEpsilon)};
}

}  // namespace lehr
