#include "search_spaces/box.h"

#include <algorithm>

namespace lehr {
namespace {

/// Returns whether `axis` is active, or std::nullopt if that varies within `box`.
std::optional<bool> find_activity(const Space& space, const Box& box, std::size_t axis) {
  std::optional<bool> is_active = true;
  for (const Condition& condition : space.get_axes()[axis].conditions) {
    const double parent_coordinate = box.low[condition.axis];
    if (parent_coordinate != box.high[condition.axis]) {
      is_active = std::nullopt;
      continue;
    }
    if (!condition.is_met(parent_coordinate)) return false;
    // An axis with a single value has equal bounds even before it is assigned.
    if (space.get_axes()[condition.axis].domain.count_values() == 1 &&
        find_activity(space, box, condition.axis) != true)
      is_active = std::nullopt;
  }
  return is_active;
}

ExpressionValue get_axis_value(const Space& space, std::size_t axis, double low, double high) {
  const Domain& domain = space.get_axes()[axis].domain;
  const auto decode_value = [&](double coordinate) {
    return domain.is_range()
               ? ExpressionValue::from_json(domain.decode_coordinate(coordinate))
               : ExpressionValue::from_json(domain.values[static_cast<std::size_t>(coordinate)]);
  };
  ExpressionValue value = decode_value(low);
  if (low == high) return value;
  if (domain.is_range()) {
    value.number = compute_hull(value.number, decode_value(high).number);
    value.axis = axis;
    return value;
  }
  for (auto i = static_cast<std::size_t>(low); i <= static_cast<std::size_t>(high); ++i) {
    if (!domain.values[i].is_number()) return {ExpressionValue::Kind::unknown};
    value.number = compute_hull(value.number, NumericInterval::from_json(domain.values[i]));
  }
  return value;
}

/// `parameter` must be active.
ExpressionValue get_parameter_value(const Space& space, const Parameter& parameter,
                                    const Point& low, const Point& high) {
  const std::size_t axis = parameter.axis;
  if (!parameter.is_list) return get_axis_value(space, axis, low[axis], high[axis]);
  if (low[axis] != high[axis]) return {ExpressionValue::Kind::unknown};
  ExpressionValue list{ExpressionValue::Kind::list};
  list.items.reserve(parameter.item_axes.size());
  for (std::size_t i = 0; i < static_cast<std::size_t>(low[axis]); ++i) {
    const std::size_t item_axis = parameter.item_axes[i];
    list.items.push_back(get_axis_value(space, item_axis, low[item_axis], high[item_axis]));
  }
  return list;
}

}  // namespace

Box Box::from_space(const Space& space) {
  Box box;
  for (const Axis& axis : space.get_axes()) {
    box.low.push_back(axis.domain.low);
    box.high.push_back(axis.domain.high);
  }
  return box;
}

ParameterLookup make_parameter_lookup(const Space& space, const Box& box) {
  return [&space, &box](std::size_t parameter_index) -> ExpressionValue {
    const Parameter& parameter = space.get_parameters()[parameter_index];
    const std::optional<bool> is_active = find_activity(space, box, parameter.axis);
    if (is_active == false || box.low[parameter.axis] == kInactive) return {};
    if (!is_active) return {ExpressionValue::Kind::unknown};
    return get_parameter_value(space, parameter, box.low, box.high);
  };
}

ParameterLookup make_parameter_lookup(const Space& space, const Point& point) {
  return [&space, &point](std::size_t parameter_index) -> ExpressionValue {
    const Parameter& parameter = space.get_parameters()[parameter_index];
    if (point[parameter.axis] == kInactive) return {};
    return get_parameter_value(space, parameter, point, point);
  };
}

}  // namespace lehr
