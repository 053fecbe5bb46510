// Repair of a point under arbitrary constraints, by bisection with interval arithmetic.
#pragma once

#include <span>

#include "search_spaces/space.h"

namespace lehr {

/// Assigns `axes` in the given order, in which each must follow the axes of its conditions. An axis
/// keeps its coordinate in `point` unless the constraints exclude it. It then gets the nearest one
/// that they allow if `prefer_nearest`, and a random one otherwise. There is no backtracking across
/// axes. Returns whether the result satisfies the constraints.
bool repair_by_bisection(const Space& space, std::span<const std::size_t> axes, bool prefer_nearest,
                         Point& point, Random& random);

}  // namespace lehr
