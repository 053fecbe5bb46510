// The mean of a small sample, with its 95 % confidence interval from Student's t-distribution.
#pragma once

#include <optional>
#include <vector>

namespace lehr {

struct MeanEstimate {
  double mean = 0;
  /// The half-width of the interval; std::nullopt for a single value.
  std::optional<double> margin;
};

/// `values` must be non-empty, and are assumed to be independent.
MeanEstimate estimate_mean(const std::vector<double>& values);

}  // namespace lehr
