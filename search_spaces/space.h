// A conditional search space: parameters flattened to a vector of axes, and their constraints.
#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/random.h"
#include "search_spaces/domain.h"

namespace lehr {

class Constraint;

/// One coordinate per axis; kInactive where the axis's conditions are not met.
using Point = std::vector<double>;

/// The coordinate of an inactive axis. It is not NaN, so that points can be compared with ==.
inline constexpr double kInactive = std::numeric_limits<double>::lowest();

/// An activation condition: met if the earlier axis `axis` has one of `coordinates`, or is active
/// and within [low, high]. That interval is empty by default.
struct Condition {
  std::size_t axis = 0;
  std::vector<double> coordinates;
  double low = 1;
  double high = 0;

  bool is_met(double coordinate) const;
};

/// One dimension of the space. A scalar parameter has one axis. A list has one for its length and
/// one for each possible item, which is active only if the list is long enough.
struct Axis {
  Domain domain;
  std::vector<Condition> conditions;  ///< The axis is active if all of them are met.
  std::optional<double> start;        ///< The coordinate of the study file's `start` value.
};

struct Parameter {
  std::string name;
  /// The axis of the value, or of a list's length. Lists declared with equal lengths share it.
  std::size_t axis = 0;
  bool is_list = false;
  std::vector<std::size_t> item_axes;  ///< Empty for a scalar.
  bool is_linked = false;              ///< Whether `length` names another list.
};

class Space {
 public:
  /// Returns the reason why `params` are infeasible, or std::nullopt if they are feasible.
  using PointValidator = std::function<std::optional<std::string>(const Json& params)>;

  Space() = default;
  /// Every condition must refer to an earlier axis.
  Space(std::vector<Axis> axes, std::vector<Parameter> parameters);

  const std::vector<Axis>& get_axes() const { return axes_; }
  const std::vector<Parameter>& get_parameters() const { return parameters_; }

  using ConstraintList = std::vector<std::shared_ptr<const Constraint>>;
  /// Throws FieldError if a constraint has a type error at one of many random points.
  void set_constraints(ConstraintList constraints);
  const ConstraintList& get_constraints() const { return constraints_; }
  bool satisfies_constraints(const Point& point) const;
  /// See RegionSampler::detect_small_region().
  bool has_small_region() const { return has_small_region_; }

  void add_validator(PointValidator validator) { validators_.push_back(std::move(validator)); }
  /// Returns the message of the first validator that rejects `point`, or std::nullopt.
  std::optional<std::string> find_validator_error(const Point& point) const;
  /// Returns a message if `point` violates a constraint or fails a validator.
  std::optional<std::string> find_violation(const Point& point) const;

  /// Returns whether the earlier coordinates of `point` meet the conditions of `axis`.
  bool is_active(const Point& point, std::size_t axis) const;
  /// Makes `point` consistent after a change: sets the axes whose conditions fail to kInactive, and
  /// calls `make_coordinate` for each active axis that has no coordinate.
  void apply_conditions(Point& point,
                        const std::function<double(std::size_t axis)>& make_coordinate) const;
  /// Like the overload above, sampling the missing coordinates uniformly.
  void apply_conditions(Point& point, Random& random) const;

  /// Returns the point of the `start` values. An axis without one gets its midpoint, or its first
  /// value if it is a choice. The point may violate a constraint.
  Point get_start_point() const;
  /// Samples uniformly on each axis's scale. The point may violate a constraint.
  Point sample_point(Random& random) const;

  /// Returns the active parameters by name, as they are passed to a trial.
  Json decode_point(const Point& point) const;
  /// The inverse of decode_point(). Returns std::nullopt if a value is outside its domain, an
  /// active parameter is missing, or an inactive one is present. Unknown names are ignored.
  std::optional<Point> encode_params(const Json& params) const;
  /// Like encode_params(), but a missing parameter gets its start value and an inactive one is
  /// ignored.
  std::optional<Point> encode_with_defaults(const Json& params) const;

 private:
  double get_start_coordinate(std::size_t axis) const;

  std::vector<Axis> axes_;
  std::vector<Parameter> parameters_;
  ConstraintList constraints_;
  bool has_small_region_ = false;
  std::vector<PointValidator> validators_;
};

}  // namespace lehr
