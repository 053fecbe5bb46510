// Forecasts the final loss of a trial from its partial learning curve and from complete trials.
#pragma once

#include <span>

#include "optimizer/learning_curve.h"
#include "search_spaces/space.h"

namespace lehr {

/// A Student's t distribution with 4 degrees of freedom.
struct LossForecast {
  double mean = 0;
  double scale = 0;

  /// Returns the probability that the final loss is at most `threshold`.
  double compute_probability_below(double threshold) const;
};

/// A trial at some fraction of its steps.
struct CurveSample {
  const Point* point = nullptr;  ///< Not owned.
  CurveTrend trend;
  double progress = 0;    ///< The fraction, in (0, 1].
  double final_loss = 0;  ///< Only for a complete trial.
};

/// Returns the mean squared distance over the normalized axes, plus a constant for each choice that
/// differs, because a choice such as a learning rate schedule can change the shape of the curve.
double compute_parameter_distance(const Space& space, const Point& a, const Point& b);

/// Models the remaining gain, `trend.loss - final_loss`, as a Gaussian process over the parameters
/// and the trend. The result is not finite if the losses overflow.
LossForecast forecast_final_loss(const Space& space, const CurveSample& trial,
                                 std::span<const CurveSample> references);

}  // namespace lehr
