// Detection of penalties: losses such as 1e9 that an objective returns in place of a measurement.
#pragma once

#include <limits>
#include <optional>
#include <vector>

namespace lehr {

/// Classifies losses by the distribution of a sample. The best loss is never a penalty.
class PenaltyDetector {
 public:
  explicit PenaltyDetector(std::vector<double> losses);
  PenaltyDetector() = default;

  /// Returns whether `loss` lies above a large gap in the sample, or is a constant that stands out
  /// by its frequency.
  bool is_penalty(double loss) const { return loss > max_inlier_ || loss == repeated_loss_; }

 private:
  double max_inlier_ = std::numeric_limits<double>::infinity();
  std::optional<double> repeated_loss_;
};

}  // namespace lehr
