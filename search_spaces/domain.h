// The domain of a parameter: a continuous or stepped range, or an ordinal or categorical set.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/field.h"

namespace lehr {

class LargeIntegerRange;

/// A numeric range or a set of values. Optimizers work with *coordinates*: the number itself for a
/// range, and the index into `values` for a set.
struct Domain {
  /// In a study file, `real` is spelled `float` and `integer` is spelled `int`. An `ordinal` is an
  /// ordered set, and a `choice` is categorical.
  enum class Kind : std::uint8_t { real, integer, ordinal, choice };

  Kind kind = Kind::real;
  double low = 0;
  double high = 0;  ///< The largest coordinate. In a stepped range it is `low + n * step`.
  double step = 0;  ///< 0 if the range is continuous.
  bool is_log_scale = false;
  std::vector<Json> values;  ///< Only for `ordinal` and `choice`.
  /// Defines the coordinates of an integer range that a double cannot represent exactly.
  std::shared_ptr<const LargeIntegerRange> large_integers;

  /// Parses a definition such as `{type: float, low: 0, high: 1}`, which may also contain
  /// `extra_keys`. Throws FieldError.
  static Domain parse(const Field& field, StringList extra_keys);
  /// Returns the domain of the integers in [low, high].
  static Domain make_integer_range(double low, double high);

  bool is_range() const { return kind == Kind::real || kind == Kind::integer; }
  /// Returns the number of coordinates; infinity for a continuous range.
  double count_values() const;
  /// Like count_values(), but a continuous range has `resolution` values.
  double count_grid_values(int resolution) const;
  /// Returns the coordinate at `index` in [0, count_grid_values()). A continuous range is divided
  /// evenly on its scale, including both bounds.
  double get_grid_coordinate(double index, int resolution) const;

  /// Returns the midpoint. A choice has none, and users typically list its default value first.
  double get_default_coordinate() const { return kind == Kind::choice ? low : from_unit(0.5); }

  /// Returns the valid coordinate nearest to `x`.
  double round_to_domain(double x) const;
  /// Rounds a continuous coordinate to 12 significant digits, or more in a very narrow range, so
  /// that coordinates which differ only by rounding errors become equal.
  double round_to_precision(double coordinate) const;
  /// Maps `unit` in [0, 1] to a coordinate, uniformly on the domain's linear or log scale. Clamps
  /// values outside [0, 1].
  double from_unit(double unit) const;
  /// Normalizes a coordinate to [0, 1]; the inverse of from_unit().
  double to_unit(double coordinate) const;
  /// Returns the coordinate one step above or below `coordinate`. At a bound of the domain, the
  /// step goes inward regardless of `upward`.
  double get_adjacent_coordinate(double coordinate, bool upward) const;

  /// Returns the parameter value of a valid coordinate.
  Json decode_coordinate(double coordinate) const;
  /// Returns the coordinate of `value`, or std::nullopt if it is not in the domain.
  std::optional<double> encode_value(const Json& value) const;
  /// Returns text such as "0.001 to 0.1, log" or "adam | sgd".
  std::string format_description() const;
};

}  // namespace lehr
