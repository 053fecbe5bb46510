// A box: a range of coordinates for each axis, which represents a partially assigned point.
#pragma once

#include "search_spaces/evaluation.h"
#include "search_spaces/space.h"

namespace lehr {

/// An axis is *assigned* if its bounds are equal. It may be assigned only after the axes that its
/// conditions refer to, and must then be kInactive if those are not met.
struct Box {
  Point low;
  Point high;

  /// Returns the box that covers all of `space`.
  static Box from_space(const Space& space);
  void set_range(std::size_t axis, double low_coordinate, double high_coordinate) {
    low[axis] = low_coordinate;
    high[axis] = high_coordinate;
  }
};

/// Returns the values of the parameters within `box`. The arguments must outlive the result.
ParameterLookup make_parameter_lookup(const Space& space, const Box& box);
/// Returns the values of the parameters at `point`. The arguments must outlive the result.
ParameterLookup make_parameter_lookup(const Space& space, const Point& point);

}  // namespace lehr
