// ProbePoints: selects the points that are most likely to lie outside a region in which trials
// fail.
#pragma once

#include <optional>
#include <vector>

#include "search_spaces/unvisited_points.h"

namespace lehr {

/// A greedy maximin design. It favours the corners of the space, since failures such as divergence
/// or exhausted memory are usually monotonic in a parameter, and values that no point has had.
class ProbePoints {
 public:
  struct Selection {
    Point point;
    bool has_new_choice = false;  ///< A `choice` axis has a value that no earlier point had.
  };

  /// `space` must outlive this object.
  explicit ProbePoints(const Space& space) : space_(&space), unvisited_points_(space) {}

  void add_tried_point(const Point& point);
  /// Returns a feasible point far from the tried ones, or std::nullopt if all have been tried.
  std::optional<Selection> select_point(Random& random);

 private:
  /// Moves a random share of the ordered axes to a bound. The result may be infeasible.
  Point move_to_bounds(Point point, Random& random) const;
  /// Returns the mean over the axes, and over the whole point, of the distance to the nearest tried
  /// point. Adds 2 if the point has a new choice, which outweighs any distance.
  double compute_novelty(const Point& point) const;

  const Space* space_;
  UnvisitedPoints unvisited_points_;
  std::vector<Point> tried_points_;
};

}  // namespace lehr
