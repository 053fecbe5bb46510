#include "search_spaces/domain.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <set>

#include "search_spaces/large_integer_range.h"

namespace lehr {
namespace {

/// Removes the floating-point error from `x = low + n * step`, so that three steps of 0.1 give 0.3.
double remove_rounding_error(double x, double step) {
  const double scale = std::pow(10.0, 9 - std::floor(std::log10(step)));
  return std::abs(x * scale) < 0x1p53 ? std::round(x * scale) / scale + 0.0 : x;
}

/// Returns 10^exponent, for any exponent that is needed to round a double.
long double get_power_of_ten(int exponent) {
  constexpr int kMaxExponent = 350;
  static const auto powers = [] {
    std::array<long double, 2 * kMaxExponent + 1> table{};
    for (int i = 0; i < std::ssize(table); ++i) table.at(i) = std::pow(10.0L, i - kMaxExponent);
    return table;
  }();
  return powers.at(exponent + kMaxExponent);
}

/// Returns the magnitude to which the rounding error of `coordinate` is proportional. In a range
/// around 0, small values result from cancellation.
double get_error_scale(const Domain& domain, double coordinate) {
  const bool spans_zero = domain.low < 0 && domain.high > 0;
  return std::max(std::abs(coordinate), spans_zero ? (domain.high - domain.low) / 100 : 0);
}

/// Reads a signed or unsigned 64-bit integer exactly.
long double read_exact_integer(const Field& field) {
  if (field.get_json().is_number()) {
    const auto value = field.get_json().get<long double>();
    if (value == std::floor(value) && value >= -0x1p63L && value < 0x1p64L) return value;
  }
  return static_cast<long double>(field.as_integer());
}

/// Lowers `high` to a multiple of the step, without rounding errors.
void set_integer_bounds(const Field& field, Domain& domain) {
  const long double low = read_exact_integer(field["low"]);
  long double high = read_exact_integer(field["high"]);
  const long double step = field["step"].is_present() ? read_exact_integer(field["step"]) : 1;
  if (low > high || high - low >= 0x1p64L) {
    field.throw_error(fmt::format(
        "low is {:.0f} and high is {:.0f}, but high - low must be in [0, 2^64)", low, high));
  }
  high -= std::fmod(high - low, step);
  domain.high = static_cast<double>(high);
  // Sampling adds a margin of half a step to the bounds, which needs one more bit.
  if (std::max({-low, high, high - low}) < 0x1p52L) return;
  domain.large_integers = std::make_shared<LargeIntegerRange>(low, high, step);
  domain.low = domain.large_integers->get_low_coordinate();
  domain.high = domain.large_integers->get_high_coordinate();
  if (domain.large_integers->uses_offsets()) domain.is_log_scale = false;
}

void parse_range(const Field& field, Domain& domain) {
  const bool is_integer = domain.kind == Domain::Kind::integer;
  const auto read_number = [&](const char* key) {
    return is_integer ? static_cast<double>(read_exact_integer(field[key]))
                      : field[key].as_double();
  };
  domain.low = read_number("low");
  domain.high = read_number("high");
  domain.is_log_scale = field["log"].as_bool(false);
  domain.step = field["step"].is_present() ? read_number("step") : static_cast<double>(is_integer);
  if (domain.low > domain.high) {
    field.throw_error(
        fmt::format("low is {} and high is {}, but low must be <= high", domain.low, domain.high));
  }
  if (!std::isfinite(domain.high - domain.low)) {
    field.throw_error(fmt::format("low is {} and high is {}, so high - low overflows a double",
                                  domain.low, domain.high));
  }
  if (domain.is_log_scale && domain.low <= 0) {
    field.throw_error(fmt::format("low is {}, but a log scale needs low > 0", domain.low));
  }
  if (field["step"].is_present() && domain.step <= 0) {
    field["step"].throw_error(fmt::format("is {}, but must be above 0", domain.step));
  }
  if (is_integer) {
    set_integer_bounds(field, domain);
  } else if (domain.step > 0) {
    const double step_count = std::floor((domain.high - domain.low) / domain.step + 1e-9);
    domain.high = std::min(
        domain.high, remove_rounding_error(domain.low + step_count * domain.step, domain.step));
  }
}

void parse_values(const Field& field, Domain& domain) {
  if (!field.get_json().is_array() || field.get_json().empty()) {
    field.throw_error("must be a list of at least one value, such as [16, 32]");
  }
  std::set<Json> seen;
  for (const Field& item : field.get_items()) {
    if (!seen.insert(item.get_json()).second) {
      item.throw_error(dump_json(item.get_json()) + " is listed twice; values must be unique");
    }
    domain.values.push_back(item.get_json());
  }
  domain.high = static_cast<double>(domain.values.size() - 1);
  domain.step = 1;
}

/// Returns the interval that [0, 1] maps to, on the domain's linear or log scale. A margin of half
/// a step gives the first and last values a full-width bin.
std::pair<double, double> compute_scaled_bounds(const Domain& domain) {
  const double margin = domain.step / 2;
  if (!domain.is_log_scale) return {domain.low - margin, domain.high + margin};
  return {std::log(std::max(domain.low - margin, domain.low / 2)), std::log(domain.high + margin)};
}

}  // namespace

Domain Domain::parse(const Field& field, StringList extra_keys) {
  Domain domain;
  // The names are in the order of Kind; `float` and `int` cannot be enumerators.
  domain.kind =
      static_cast<Kind>(field["type"].as_enum_index({"float", "int", "ordinal", "choice"}));
  const StringList domain_keys = domain.is_range()
                                     ? StringList{"type", "low", "high", "log", "step"}
                                     : StringList{"type", "values"};
  extra_keys.insert(extra_keys.begin(), domain_keys.begin(), domain_keys.end());
  field.check_keys(extra_keys);
  if (domain.is_range()) {
    parse_range(field, domain);
  } else {
    parse_values(field["values"], domain);
  }
  return domain;
}

Domain Domain::make_integer_range(double low, double high) {
  return {.kind = Kind::integer, .low = low, .high = high, .step = 1};
}

double Domain::count_values() const {
  if (low == high) return 1;
  return step > 0 ? std::round((high - low) / step) + 1 : std::numeric_limits<double>::infinity();
}

double Domain::count_grid_values(int resolution) const {
  const double value_count = count_values();
  return std::isinf(value_count) ? resolution : value_count;
}

double Domain::get_grid_coordinate(double index, int resolution) const {
  if (step > 0) return round_to_domain(low + index * step);
  const double x = from_unit(index / (resolution - 1));
  if (x == low || x == high) return x;
  // Prefers 0.001 to 0.0010000000000000002, but keeps all digits of 1 / 3.
  const double rounded = round_to_precision(x);
  return std::abs(rounded - x) <= 2e-14 * get_error_scale(*this, x) ? round_to_domain(rounded) : x;
}

double Domain::round_to_precision(double coordinate) const {
  const double magnitude = std::min(get_error_scale(*this, coordinate), (high - low) * 100);
  if (step > 0 || magnitude == 0 || std::isinf(magnitude)) return coordinate + 0.0;
  const long double scale =
      get_power_of_ten(11 - static_cast<int>(std::floor(std::log10(magnitude))));
  return static_cast<double>(std::rint(coordinate * scale) / scale) + 0.0;
}

double Domain::round_to_domain(double x) const {
  if (step > 0) x = low + std::round((x - low) / step) * step;
  if (step > 0 && kind == Kind::real && x > low) x = remove_rounding_error(x, step);
  return std::clamp(x, low, high);
}

double Domain::from_unit(double unit) const {
  if (unit <= 0 || unit >= 1) return unit <= 0 ? low : high;
  const auto [lower, upper] = compute_scaled_bounds(*this);
  const double x = std::lerp(lower, upper, unit);
  return round_to_domain(is_log_scale ? std::exp(x) : x);
}

double Domain::to_unit(double coordinate) const {
  const auto [lower, upper] = compute_scaled_bounds(*this);
  if (lower == upper) return 0.5;
  return ((is_log_scale ? std::log(coordinate) : coordinate) - lower) / (upper - lower);
}

double Domain::get_adjacent_coordinate(double coordinate, bool upward) const {
  const bool increases = coordinate <= low || (upward && coordinate < high);
  return round_to_domain(coordinate + (increases ? step : -step));
}

Json Domain::decode_coordinate(double coordinate) const {
  if (kind == Kind::real) return coordinate;
  if (large_integers) return large_integers->decode_coordinate(coordinate);
  if (kind == Kind::integer) return static_cast<std::int64_t>(coordinate);
  return values[static_cast<std::size_t>(coordinate)];
}

std::optional<double> Domain::encode_value(const Json& value) const {
  if (!is_range()) {
    const auto found = std::ranges::find(values, value);
    if (found == values.end()) return std::nullopt;
    return static_cast<double>(found - values.begin());
  }
  if (!value.is_number()) return std::nullopt;
  if (large_integers) {
    const std::optional<double> coordinate = large_integers->encode_value(value.get<long double>());
    // If a double resolves the step, each value has one coordinate: the one that sampling gives.
    return coordinate && step >= 0x1p16 ? round_to_domain(*coordinate) : coordinate;
  }
  const double x = value.get<double>();
  const double tolerance = 1e-6 * (kind == Kind::integer ? 1 : step);
  if (std::abs(round_to_domain(x) - x) > tolerance) return std::nullopt;
  return round_to_domain(x);
}

std::string Domain::format_description() const {
  if (!is_range()) {
    StringList texts;
    for (const Json& item : values) texts.push_back(to_display_string(item));
    return join(texts, " | ");
  }
  const bool has_custom_step = step != (kind == Kind::integer ? 1 : 0);
  const auto format_bound = [&](double bound) {
    return kind == Kind::integer ? dump_json(decode_coordinate(bound)) : fmt::to_string(bound);
  };
  return fmt::format("{} to {}{}{}", format_bound(low), format_bound(high),
                     has_custom_step ? fmt::format(" in steps of {}", step) : "",
                     is_log_scale ? ", log" : "");
}

}  // namespace lehr
