// Duplicate avoidance: the set of feasible points of a space that have not been evaluated.
#pragma once

#include <boost/container_hash/hash.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <optional>
#include <vector>

#include "search_spaces/feasible_grid_iterator.h"
#include "search_spaces/region_sampler.h"

namespace lehr {

using PointHash = boost::hash<Point>;

/// A point remains in the set, and may be returned again, until it is passed to mark_visited().
/// Points that differ only by rounding errors are the same point. The space must outlive this
/// object.
class UnvisitedPoints {
 public:
  /// `grid_resolution` is the number of values per continuous axis in peek_grid_point().
  explicit UnvisitedPoints(const Space& space, std::vector<Point> queued_points = {},
                           int grid_resolution = 5);

  void mark_visited(const Point& point) { visited_hashes_.insert(compute_hash(point)); }
  /// Returns whether `point` is unvisited and feasible.
  bool contains(const Point& point) const;

  /// Returns the first of `queued_points` that is in the set, or std::nullopt.
  std::optional<Point> peek_queued_point();
  /// Returns a random point of the set, or std::nullopt if a bounded number of attempts finds none.
  std::optional<Point> sample_random_point(Random& random) const;
  /// Like sample_random_point(), but falls back to peek_grid_point(). Throws InputError if it
  /// cannot sample a continuous region that has visited points.
  std::optional<Point> sample_point(Random& random);
  /// Returns the first grid point that is in the set, or std::nullopt if there is none. Throws
  /// InputError if the search reaches its limit before it can tell.
  std::optional<Point> peek_grid_point() {
    return find_grid_point(FeasibleGridIterator::kDefaultCheckLimit);
  }

  /// Applies RegionSampler::repair_move() if Space::has_small_region(). Otherwise returns `target`.
  Point repair_move(const Point& from, Point target, Random& random) const;

 private:
  std::size_t compute_hash(Point point) const;
  std::optional<Point> sample_directly(Random& random) const;
  std::optional<Point> sample_by_rejection(Random& random) const;
  std::optional<Point> find_grid_point(long check_limit);

  const Space* space_;
  // Only hashes are stored, to save memory. A 64-bit collision would only cause a point to be
  // skipped.
  boost::unordered_flat_set<std::size_t> visited_hashes_;
  std::vector<Point> queued_points_;
  std::size_t queue_index_ = 0;
  RegionSampler region_sampler_;
  FeasibleGridIterator grid_;
  std::optional<Point> grid_point_;
};

}  // namespace lehr
