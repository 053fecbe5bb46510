#include "search_spaces/grid_iterator.h"

namespace lehr {

GridIterator::GridIterator(const Space& space, int resolution)
    : space_(&space),
      resolution_(resolution),
      value_indices_(space.get_axes().size()),
      point_(space.get_axes().size(), kInactive) {}

double GridIterator::count_values(std::size_t axis) const {
  return space_->get_axes()[axis].domain.count_grid_values(resolution_);
}

double GridIterator::get_coordinate(std::size_t axis) const {
  return space_->get_axes()[axis].domain.get_grid_coordinate(value_indices_[axis], resolution_);
}

std::optional<Point> GridIterator::get_next_point() {
  if (is_exhausted_) return std::nullopt;
  space_->apply_conditions(point_, [&](std::size_t axis) { return get_coordinate(axis); });
  Point current = point_;
  // Increment value_indices_ as a mixed-radix counter, with is_exhausted_ as the carry.
  is_exhausted_ = true;
  for (std::size_t axis = point_.size(); is_exhausted_ && axis-- > 0;) {
    is_exhausted_ = point_[axis] == kInactive || value_indices_[axis] + 1 == count_values(axis);
    value_indices_[axis] = is_exhausted_ ? 0 : value_indices_[axis] + 1;
    point_[axis] = kInactive;
  }
  return current;
}

}  // namespace lehr
