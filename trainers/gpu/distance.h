// Euclidean norms, for comparing a device's results with the CPU's.
#pragma once

#include <cmath>
#include <functional>
#include <numeric>
#include <span>

namespace lehr {

inline double compute_norm(std::span<const float> values) {
  return std::sqrt(std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(),
                                         [](double value) { return value * value; }));
}

/// Infinite if the sizes differ.
inline double compute_distance(std::span<const float> left, std::span<const float> right) {
  if (left.size() != right.size()) return INFINITY;
  return std::sqrt(std::transform_reduce(left.begin(), left.end(), right.begin(), 0.0, std::plus(),
                                         [](double a, double b) { return (a - b) * (a - b); }));
}

}  // namespace lehr
