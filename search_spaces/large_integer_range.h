// Exact values for an integer range that exceeds the 53-bit precision of a coordinate.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "base/json.h"

namespace lehr {

/// Maps between coordinates and the integers `low + n * step`, which `long double` represents
/// exactly up to 64 bits. In a narrow range, the coordinate is the offset from `low`. In a wide
/// range it approximates the value, and encode_value() reserves a coordinate for each given value,
/// so that decode_coordinate() returns that value unchanged. Thread-safe.
class LargeIntegerRange {
 public:
  LargeIntegerRange(long double low, long double high, long double step);

  /// Whether coordinates are offsets from `low`. The range is then so narrow for its magnitude that
  /// a log scale is equivalent to a linear one.
  bool uses_offsets() const { return origin_ != 0; }
  double get_low_coordinate() const { return static_cast<double>(low_ - origin_); }
  double get_high_coordinate() const { return static_cast<double>(high_ - origin_); }

  Json decode_coordinate(double coordinate) const;
  /// Returns std::nullopt if `value` is not in the range.
  std::optional<double> encode_value(long double value) const;

 private:
  long double low_;
  long double high_;
  long double step_;
  long double origin_;  // The value of coordinate 0.
  mutable std::mutex mutex_;
  mutable std::map<double, long double> value_by_coordinate_;
};

}  // namespace lehr
