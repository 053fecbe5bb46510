// Probability calibration by temperature scaling.
#pragma once

#include "trainers/scoring/predictions.h"

namespace lehr {

/// Writes softmax(scores / temperature) to `out`.
void compute_softmax(std::span<const float> scores, double temperature, std::span<double> out);

/// Returns the temperature that minimizes the cross-entropy on `validation`. Labels are smoothed as
/// in Platt scaling, so n correct predictions support odds of only about n to 1.
double fit_temperature(const Predictions& validation);

}  // namespace lehr
