// Functions of the normal distribution for acquisition functions. They return logarithms, which
// stay finite and ordered far into the tail.
#pragma once

#include <cmath>
#include <numbers>

namespace lehr {

inline double log_normal_pdf(double z) { return -z * z / 2 - std::log(2 * std::numbers::pi) / 2; }

/// Returns the log of the standard normal CDF, using its asymptote in the lower tail.
inline double log_normal_cdf(double z) {
  return z < -6 ? log_normal_pdf(z) - std::log(-z)
                : std::log(std::erfc(-z / std::numbers::sqrt2) / 2);
}

/// Returns log(E[max(X, 0)]) for a normal X with mean `mean_improvement` and the given `stddev`.
inline double log_expected_improvement(double mean_improvement, double stddev) {
  const double z = mean_improvement / stddev;
  if (z < -6) return std::log(stddev / (z * z + 3)) + log_normal_pdf(z);
  return std::log(stddev *
                  (std::exp(log_normal_pdf(z)) + z * std::erfc(-z / std::numbers::sqrt2) / 2));
}

}  // namespace lehr
