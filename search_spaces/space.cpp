#include "search_spaces/space.h"

#include <algorithm>
#include <utility>

#include "search_spaces/constraint.h"
#include "search_spaces/region_sampler.h"

namespace lehr {

bool Condition::is_met(double coordinate) const {
  return (coordinate != kInactive && coordinate >= low && coordinate <= high) ||
         std::ranges::count(coordinates, coordinate) > 0;
}

Space::Space(std::vector<Axis> axes, std::vector<Parameter> parameters)
    : axes_(std::move(axes)), parameters_(std::move(parameters)) {}

void Space::set_constraints(ConstraintList constraints) {
  constraints_ = std::move(constraints);
  // Type errors appear only on evaluation. Each constraint guards the later ones, as in `and`.
  has_small_region_ = RegionSampler(*this).detect_small_region();
}

bool Space::satisfies_constraints(const Point& point) const {
  return std::ranges::all_of(
      constraints_, [&](const auto& constraint) { return constraint->is_satisfied(*this, point); });
}

std::optional<std::string> Space::find_violation(const Point& point) const {
  for (const auto& constraint : constraints_) {
    if (!constraint->is_satisfied(*this, point))
      return "constraint '" + constraint->get_text() + "' is violated";
  }
  return find_validator_error(point);
}

std::optional<std::string> Space::find_validator_error(const Point& point) const {
  if (validators_.empty()) return std::nullopt;
  const Json params = decode_point(point);
  for (const PointValidator& validator : validators_) {
    if (auto reason = validator(params)) return reason;
  }
  return std::nullopt;
}

bool Space::is_active(const Point& point, std::size_t axis) const {
  return std::ranges::all_of(axes_[axis].conditions, [&](const Condition& condition) {
    return condition.is_met(point[condition.axis]);
  });
}

void Space::apply_conditions(Point& point,
                             const std::function<double(std::size_t)>& make_coordinate) const {
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    if (!is_active(point, axis)) {
      point[axis] = kInactive;
    } else if (point[axis] == kInactive) {
      point[axis] = make_coordinate(axis);
    }
  }
}

void Space::apply_conditions(Point& point, Random& random) const {
  apply_conditions(point, [&](std::size_t axis) {
    return axes_[axis].domain.from_unit(random.sample_uniform());
  });
}

double Space::get_start_coordinate(std::size_t axis) const {
  return axes_[axis].start.value_or(axes_[axis].domain.get_default_coordinate());
}

Point Space::get_start_point() const {
  Point point(axes_.size(), kInactive);
  apply_conditions(point, [&](std::size_t axis) { return get_start_coordinate(axis); });
  return point;
}

Point Space::sample_point(Random& random) const {
  Point point(axes_.size(), kInactive);
  apply_conditions(point, random);
  return point;
}

Json Space::decode_point(const Point& point) const {
  const auto decode_axis = [&](std::size_t axis) {
    return axes_[axis].domain.decode_coordinate(point[axis]);
  };
  Json params = Json::object();
  for (const Parameter& parameter : parameters_) {
    if (point[parameter.axis] == kInactive) continue;
    Json& entry = params[parameter.name] =
        parameter.is_list ? Json::array() : decode_axis(parameter.axis);
    for (const std::size_t item_axis : parameter.item_axes) {
      if (point[item_axis] != kInactive) entry.push_back(decode_axis(item_axis));
    }
  }
  return params;
}

std::optional<Point> Space::encode_with_defaults(const Json& params) const {
  Point point(axes_.size(), kInactive);
  bool is_valid = true;
  const auto encode_axis = [&](std::size_t axis, const Json& value) {
    const std::optional<double> coordinate = axes_[axis].domain.encode_value(value);
    // Lists that share a length axis must have equal lengths.
    is_valid = is_valid && coordinate && (point[axis] == kInactive || point[axis] == *coordinate);
    point[axis] = coordinate.value_or(kInactive);
  };
  for (const Parameter& parameter : parameters_) {
    const auto entry = params.find(parameter.name);
    if (entry == params.end()) continue;
    if (parameter.is_list && !entry->is_array()) return std::nullopt;
    encode_axis(parameter.axis, parameter.is_list ? Json(entry->size()) : *entry);
    for (std::size_t i = 0; i < std::min(entry->size(), parameter.item_axes.size()); ++i) {
      encode_axis(parameter.item_axes[i], (*entry)[i]);
    }
  }
  if (!is_valid) return std::nullopt;
  apply_conditions(point, [&](std::size_t axis) { return get_start_coordinate(axis); });
  return point;
}

std::optional<Point> Space::encode_params(const Json& params) const {
  std::optional<Point> point = encode_with_defaults(params);
  const auto is_present_iff_active = [&](const Parameter& parameter) {
    return params.contains(parameter.name) == ((*point)[parameter.axis] != kInactive);
  };
  return point && std::ranges::all_of(parameters_, is_present_iff_active) ? point : std::nullopt;
}

}  // namespace lehr
