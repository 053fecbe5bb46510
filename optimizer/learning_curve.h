// LearningCurve: the losses that a trial has reported, and their local trend.
#pragma once

#include <cstddef>
#include <limits>
#include <vector>

namespace lehr {

/// Describes a learning curve near one step.
struct CurveTrend {
  double loss = 0;               ///< The smoothed loss at the step.
  double gain_per_doubling = 0;  ///< The loss reduction since half as many steps.
  double noise = 0;              ///< The typical increase of the loss between steps.
  double total_change = 0;       ///< The absolute change since the first step.
};

class LearningCurve {
 public:
  /// Appends a step.
  void add_loss(double loss);
  double get_step_count() const { return static_cast<double>(losses_.size()); }
  double get_min_loss() const { return min_loss_; }
  /// The curve must not be empty.
  double get_last_loss() const { return losses_.back(); }

  /// Returns the trend after `fraction` of the steps, from a least-squares line in the logarithm of
  /// the step. The cost does not depend on the step count. The curve must not be empty.
  CurveTrend compute_trend(double fraction) const;
  /// Returns at most `max_step_count` evenly spaced steps, which include the first and the last.
  LearningCurve downsample_curve(std::size_t max_step_count) const;

 private:
  std::vector<double> losses_;
  double min_loss_ = std::numeric_limits<double>::infinity();
};

}  // namespace lehr
