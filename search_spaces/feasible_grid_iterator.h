// Enumeration of the grid points that satisfy a space's constraints.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "search_spaces/box.h"

namespace lehr {

/// Yields the points of GridIterator, in the same order, except those that violate a constraint.
/// It is a depth-first search that skips ranges which interval arithmetic excludes, and that
/// backjumps over axes which played no part in a conflict. Validators are not checked. The space
/// must outlive the iterator.
class FeasibleGridIterator {
 public:
  static constexpr long kDefaultCheckLimit = 20'000'000;

  /// A continuous axis is discretized to `resolution` (>= 2) values.
  FeasibleGridIterator(const Space& space, int resolution);

  /// Returns the next point and advances, or returns std::nullopt after the last point. Throws
  /// InputError if `check_limit` checks of ranges neither find a point nor reach the end.
  std::optional<Point> get_next_point(long check_limit = kDefaultCheckLimit);

 private:
  struct Level {
    std::vector<std::size_t> constraint_indices;  // The constraints that depend on this axis.
    double next_index = 0;
    std::set<std::size_t> conflicts;  // The constraints that have excluded values of this axis.
  };

  bool assign_next_value(std::size_t axis);
  bool assign_first_value(std::size_t axis, double first_index, double last_index);
  bool is_excluded(std::size_t axis);
  void backjump();

  const Space* space_;
  int resolution_;
  std::vector<std::set<std::size_t>> axes_by_constraint_;
  std::vector<Level> levels_;  // One per axis.
  Box box_;
  std::size_t depth_ = 0;  // The number of assigned axes.
  // The leading levels that have yielded a point since they were entered. They allow no backjump.
  std::size_t solved_level_count_ = 0;
  long remaining_check_count_ = 0;
  bool is_exhausted_ = false;
};

}  // namespace lehr
