// Direct sampling of a feasible region that rejection sampling would rarely or never hit.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "search_spaces/space.h"

namespace lehr {

class Polytope;

/// The *context* of a point is its coordinates on those constrained axes that are sets, list
/// lengths or subjects of conditions. Within one context, the linear constraints on the numeric
/// axes form a Polytope. All other constraints are solved by repair_by_bisection(). Results depend
/// only on the arguments. Validators are not checked. The space must outlive the sampler.
class RegionSampler {
 public:
  explicit RegionSampler(const Space& space);

  /// Returns whether the constraints include a linear equality, or accept fewer than 1 in 64 random
  /// points, either overall or in one context that has feasible points.
  bool detect_small_region() const;

  /// Returns a random point that satisfies the constraints, or std::nullopt if none was found in a
  /// bounded number of attempts.
  std::optional<Point> sample_point(Random& random) const;
  /// Returns `target` if it satisfies the constraints, and otherwise tries to find a nearby point
  /// that does. `target` is a move from `from`, which must satisfy them.
  Point repair_move(const Point& from, Point target, Random& random) const;

 private:
  Point get_context(const Point& point) const;
  /// Returns null if no solution was found in the context of `point`.
  std::shared_ptr<const Polytope> get_polytope(const Point& point) const;
  bool repair_nonlinear(Point& point, bool prefer_nearest, Random& random) const;

  const Space* space_;
  // A partition of the constrained axes, each part in ascending order.
  std::vector<std::size_t> parent_axes_;
  std::vector<std::size_t> leaf_axes_;
  std::vector<std::size_t> context_axes_;  // The parent axes, and the leaf axes that are sets.
  mutable std::map<Point, std::shared_ptr<const Polytope>> polytope_by_context_;
};

}  // namespace lehr
