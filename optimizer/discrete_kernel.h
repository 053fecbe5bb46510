// The hyperparameters of DiscreteModel, and their estimation from observed losses.
#pragma once

#include <Eigen/Core>
#include <optional>
#include <span>
#include <vector>

#include "optimizer/penalties.h"

namespace lehr {

/// Returns the distance of each of `codes` from `code` along one axis. The codes of two choices
/// differ by at least 1, so this is the Hamming distance on categorical axes.
inline auto compute_axis_distances(const auto& codes, float code) {
  return (codes - code).abs().min(1.0F);
}

/// A monotonic map from losses to regression targets: linear below `min_loss`, and logarithmic far
/// above it if `linear_range` is small.
struct LossTransform {
  PenaltyDetector penalty_detector;
  double min_loss = 0;
  double max_loss = 0;      ///< The highest observed loss that is not an outlier.
  double linear_range = 1;  ///< As a fraction of `max_loss - min_loss`.

  /// Estimates `min_loss` and `max_loss`. Returns std::nullopt without two distinct `losses`.
  static std::optional<LossTransform> fit(std::vector<double> losses);

  /// Returns whether `loss` is a penalty, or far above every loss that fit() received.
  bool is_outlier(double loss) const;
  double to_target(double loss) const;
  /// Returns the derivative of to_target(). An outlier is treated as `max_loss`.
  double compute_slope(double loss) const;
};

/// The covariance of two targets is proportional to 1 + exp(-sum(relevance * axis distance)). A low
/// total relevance describes a nearly additive function, and a high one a rugged function.
struct DiscreteKernel {
  Eigen::ArrayXf relevance;
  float noise_variance = 0;
  LossTransform transform;

  /// Returns an approximate maximum a posteriori estimate, which includes
  /// `transform.linear_range`. `codes` has a row for each of `losses`, and a column for each axis.
  static DiscreteKernel fit(const Eigen::ArrayXXf& codes, std::span<const double> losses,
                            LossTransform transform);
};

}  // namespace lehr
