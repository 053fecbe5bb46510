// Interval arithmetic with a running bound on the rounding error.
#pragma once

#include <optional>

#include "search_spaces/expression.h"

namespace lehr {

/// One number if `low == high`, otherwise any number between them. `long double` represents every
/// 64-bit integer exactly.
struct NumericInterval {
  long double low = 0;
  long double high = 0;
  long double error = 0;  ///< The maximum absolute rounding error; 0 in integer arithmetic.

  /// Converts a JSON number. An integer is exact, and any other number is assumed to be rounded.
  static NumericInterval from_json(const Json& number);
  /// Also true for NaN.
  bool is_single_number() const { return !(low < high); }
};

/// Returns the smallest interval that contains `a` and `b`.
NumericInterval compute_hull(const NumericInterval& a, const NumericInterval& b);
NumericInterval compute_absolute_value(const NumericInterval& a);

/// Applies one of the operators from `add` to `power`, or `min` or `max`. Returns std::nullopt if
/// an operand is not a single number and the result cannot be bounded.
std::optional<NumericInterval> apply_arithmetic(Expression::Operator op, const NumericInterval& a,
                                                const NumericInterval& b);

/// Applies `less`, `less_equal` or `equal`. Numbers that differ by no more than their rounding
/// errors are equal. Returns std::nullopt if the result may vary within the intervals.
std::optional<bool> compare_intervals(Expression::Operator op, const NumericInterval& a,
                                      const NumericInterval& b);

}  // namespace lehr
