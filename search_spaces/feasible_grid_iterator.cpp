#include "search_spaces/feasible_grid_iterator.h"

#include <algorithm>
#include <cmath>

#include "search_spaces/constraint.h"

namespace lehr {

FeasibleGridIterator::FeasibleGridIterator(const Space& space, int resolution)
    : space_(&space),
      resolution_(resolution),
      levels_(space.get_axes().size()),
      box_(Box::from_space(space)) {
  for (const auto& constraint : space.get_constraints()) {
    is_exhausted_ = is_exhausted_ || constraint->excludes_box(space, box_);
    for (const std::size_t axis : axes_by_constraint_.emplace_back(constraint->get_axes(space)))
      levels_[axis].constraint_indices.push_back(axes_by_constraint_.size() - 1);
  }
}

bool FeasibleGridIterator::is_excluded(std::size_t axis) {
  Level& level = levels_[axis];
  if (--remaining_check_count_ < 0) {
    throw InputError(
        "constraints: the search for the next feasible point reached its limit, so unevaluated "
        "points may remain; narrow the parameter ranges or simplify the constraints");
  }
  const auto excluding = std::ranges::find_if(level.constraint_indices, [&](std::size_t i) {
    return space_->get_constraints()[i]->excludes_box(*space_, box_);
  });
  if (excluding == level.constraint_indices.end()) return false;
  level.conflicts.insert(*excluding);
  return true;
}

/// Assigns the first value in the index range that no constraint excludes, by bisection.
bool FeasibleGridIterator::assign_first_value(std::size_t axis, double first_index,
                                              double last_index) {
  if (first_index > last_index) return false;
  const Domain& domain = space_->get_axes()[axis].domain;
  box_.set_range(axis, domain.get_grid_coordinate(first_index, resolution_),
                 domain.get_grid_coordinate(last_index, resolution_));
  if (is_excluded(axis)) return false;
  // Above 2^53, the next representable index is more than 1 away.
  const auto increment = [](double index) {
    return std::max(index + 1, std::nextafter(index, HUGE_VAL));
  };
  if (first_index == last_index) {
    levels_[axis].next_index = increment(first_index);
    return true;
  }
  const double middle = std::min(first_index + std::floor((last_index - first_index) / 2),
                                 std::floor(std::nextafter(last_index, 0)));
  return assign_first_value(axis, first_index, middle) ||
         assign_first_value(axis, increment(middle), last_index);
}

bool FeasibleGridIterator::assign_next_value(std::size_t axis) {
  Level& level = levels_[axis];
  if (!space_->is_active(box_.low, axis)) {
    box_.set_range(axis, kInactive, kInactive);
    return level.next_index++ == 0 && !is_excluded(axis);
  }
  const double index = level.next_index;
  const double last_index = space_->get_axes()[axis].domain.count_grid_values(resolution_) - 1;
  return index <= last_index && (assign_first_value(axis, index, index) ||
                                 assign_first_value(axis, index + 1, last_index));
}

/// Leaves the level at `depth_`, which has no value left, for the last earlier level that can
/// resolve one of its conflicts.
void FeasibleGridIterator::backjump() {
  std::set<std::size_t> conflicts = levels_[depth_].conflicts;
  const auto can_resolve_conflict = [&](std::size_t axis) {
    return std::ranges::any_of(
        conflicts, [&](std::size_t i) { return axes_by_constraint_[i].contains(axis); });
  };
  do {
    const Domain& domain = space_->get_axes()[depth_].domain;
    box_.set_range(depth_, domain.low, domain.high);
    levels_[depth_].next_index = 0;
    levels_[depth_].conflicts.clear();
    is_exhausted_ = depth_ == 0;
    if (is_exhausted_) return;
    --depth_;
  } while (depth_ + 1 >= solved_level_count_ && !can_resolve_conflict(depth_));
  levels_[depth_].conflicts.merge(conflicts);
  solved_level_count_ = std::min(solved_level_count_, depth_ + 1);
}

std::optional<Point> FeasibleGridIterator::get_next_point(long check_limit) {
  remaining_check_count_ = check_limit;
  while (!is_exhausted_ && depth_ < levels_.size()) {
    if (assign_next_value(depth_)) {
      ++depth_;
    } else {
      backjump();
    }
  }
  if (is_exhausted_) return std::nullopt;
  solved_level_count_ = depth_;
  is_exhausted_ = levels_.empty();
  if (!is_exhausted_) --depth_;
  return box_.low;
}

}  // namespace lehr
