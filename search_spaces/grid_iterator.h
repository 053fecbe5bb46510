// Enumeration of the points of a search space, for grid search.
#pragma once

#include <optional>
#include <vector>

#include "search_spaces/space.h"

namespace lehr {

/// Iterates over the Cartesian product of the axes, with the last axis varying fastest. Inactive
/// axes are skipped, so each point occurs once. Constraints are not checked. The space must outlive
/// the iterator.
class GridIterator {
 public:
  /// A continuous axis is discretized to `resolution` (>= 2) evenly spaced values, including both
  /// bounds.
  GridIterator(const Space& space, int resolution);

  /// Returns the next point and advances, or returns std::nullopt after the last point.
  std::optional<Point> get_next_point();

 private:
  double count_values(std::size_t axis) const;
  double get_coordinate(std::size_t axis) const;

  const Space* space_;
  int resolution_;
  std::vector<double> value_indices_;  // One per axis.
  Point point_;
  bool is_exhausted_ = false;
};

}  // namespace lehr
