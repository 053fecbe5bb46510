#include "search_spaces/interval.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace lehr {
namespace {

using Operator = Expression::Operator;

// The assumed relative error of a non-integer. It covers a value that was computed as exp(log(x)).
constexpr long double kRelativeError = 4e-14L;

/// `max_exact_integer` is the magnitude up to which the type of `x` represents every integer.
long double estimate_rounding_error(long double x, long double max_exact_integer) {
  const bool is_exact = std::abs(x) <= max_exact_integer && x == std::rint(x);
  return is_exact || !std::isfinite(x) ? 0 : std::abs(x) * kRelativeError;
}

long double get_magnitude(const NumericInterval& a) {
  return std::max(std::abs(a.low), std::abs(a.high));
}

/// Returns the range of `function`, which must be monotonic in each argument, and propagates the
/// errors of the operands through it.
template <typename Function>
NumericInterval evaluate_corners(const NumericInterval& a, const NumericInterval& b,
                                 const Function& function) {
  const auto evaluate_corner = [&](long double x, long double y) {
    const long double value = function(x, y);
    long double error = estimate_rounding_error(value, 0x1p64L);
    if (a.error > 0) error += std::abs(function(x + a.error, y) - value);
    if (b.error > 0) error += std::abs(function(x, y + b.error) - value);
    return NumericInterval{value, value, std::isfinite(error) ? error : 0};
  };
  NumericInterval result = evaluate_corner(a.low, b.low);
  if (!a.is_single_number()) result = compute_hull(result, evaluate_corner(a.high, b.low));
  if (b.is_single_number()) return result;
  return compute_hull(compute_hull(result, evaluate_corner(a.low, b.high)),
                      evaluate_corner(a.high, b.high));
}

/// Returns the sum; `sign` is -1 to subtract `b`.
NumericInterval add_intervals(const NumericInterval& a, const NumericInterval& b, int sign) {
  NumericInterval result = sign > 0
                               ? NumericInterval{a.low + b.low, a.high + b.high, a.error + b.error}
                               : NumericInterval{a.low - b.high, a.high - b.low, a.error + b.error};
  if (get_magnitude(result) > 0x1p64L)
    result.error += estimate_rounding_error(get_magnitude(result), 0x1p64L);
  return result;
}

std::optional<NumericInterval> divide_intervals(const NumericInterval& a, NumericInterval b) {
  if (b.low <= b.error && b.high >= -b.error) {
    if (!a.is_single_number() || !b.is_single_number()) return std::nullopt;
    b = {};
  }
  return evaluate_corners(a, b, std::divides());
}

std::optional<NumericInterval> compute_remainder(const NumericInterval& a,
                                                 const NumericInterval& b) {
  if (!a.is_single_number() || !b.is_single_number()) return std::nullopt;
  long double remainder = std::fmod(a.low, b.low);
  const long double error =
      std::isnan(remainder) || b.error == 0 ? a.error : a.error + std::abs(a.low / b.low) * b.error;
  // 0.3 % 0.1 is 0, although the rounded 0.3 is slightly below three times the rounded 0.1.
  if (std::abs(b.low) - std::abs(remainder) <= error) remainder = 0;
  return NumericInterval{remainder, remainder, error};
}

std::optional<NumericInterval> compute_power(NumericInterval base,
                                             const NumericInterval& exponent) {
  const bool is_natural_exponent =
      exponent.is_single_number() && exponent.low >= 0 && exponent.low == std::rint(exponent.low);
  if (is_natural_exponent && std::fmod(exponent.low, 2) == 0) base = compute_absolute_value(base);
  const bool is_monotonic =
      is_natural_exponent || base.low > 0 || (base.low == 0 && exponent.low > 0);
  if (!is_monotonic && !(base.is_single_number() && exponent.is_single_number()))
    return std::nullopt;
  return evaluate_corners(
      base, exponent, [](long double x, long double y) { return y == 2 ? x * x : std::pow(x, y); });
}

NumericInterval select_extreme(bool is_minimum, const NumericInterval& a,
                               const NumericInterval& b) {
  if (a.high <= b.low) return is_minimum ? a : b;
  if (b.high <= a.low) return is_minimum ? b : a;
  const long double error = std::max(a.error, b.error);
  return is_minimum ? NumericInterval{std::min(a.low, b.low), std::min(a.high, b.high), error}
                    : NumericInterval{std::max(a.low, b.low), std::max(a.high, b.high), error};
}

}  // namespace

NumericInterval NumericInterval::from_json(const Json& number) {
  const auto value = number.get<long double>();
  return {value, value, number.is_number_integer() ? 0 : estimate_rounding_error(value, 0x1p53L)};
}

NumericInterval compute_hull(const NumericInterval& a, const NumericInterval& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high), std::max(a.error, b.error)};
}

NumericInterval compute_absolute_value(const NumericInterval& a) {
  if (a.is_single_number()) return {std::abs(a.low), std::abs(a.low), a.error};
  return {std::max({a.low, -a.high, 0.0L}), get_magnitude(a), a.error};
}

std::optional<NumericInterval> apply_arithmetic(Operator op, const NumericInterval& a,
                                                const NumericInterval& b) {
  std::optional<NumericInterval> result;
  switch (op) {
    case Operator::add: result = add_intervals(a, b, 1); break;
    case Operator::subtract: result = add_intervals(a, b, -1); break;
    case Operator::multiply: result = evaluate_corners(a, b, std::multiplies()); break;
    case Operator::divide: result = divide_intervals(a, b); break;
    case Operator::modulo: result = compute_remainder(a, b); break;
    case Operator::power: result = compute_power(a, b); break;
    default: result = select_extreme(op == Operator::min, a, b);
  }
  if (!result || (a.is_single_number() && b.is_single_number())) return result;
  if (!std::isfinite(result->high - result->low)) return std::nullopt;
  // A number between exact bounds may be inexact.
  if (!result->is_single_number())
    result->error = std::max(result->error, get_magnitude(*result) * kRelativeError);
  return result;
}

std::optional<bool> compare_intervals(Operator op, const NumericInterval& a,
                                      const NumericInterval& b) {
  const long double tolerance = a.error + b.error;
  if (a.is_single_number() && b.is_single_number()) {
    const bool is_equal = a.low == b.low || std::abs(a.low - b.low) <= tolerance;
    return is_equal ? op != Operator::less : op != Operator::equal && a.low < b.low;
  }
  if (a.low - b.high > tolerance) return false;
  if (b.low - a.high > tolerance) return op != Operator::equal;
  if (op == Operator::less && a.low >= b.high) return false;
  if (op == Operator::less_equal && a.high <= b.low) return true;
  return std::nullopt;
}

}  // namespace lehr
