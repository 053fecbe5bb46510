#include "search_spaces/unvisited_points.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "search_spaces/constraint.h"

namespace lehr {
namespace {

constexpr int kMaxSampleAttempts = 20'000;
constexpr int kMaxDirectSampleCount = 200;
constexpr int kMaxRejectedGridPoints = 1'000'000;
constexpr long kFallbackCheckLimit = 2'000'000;

bool has_constrained_continuous_axis(const Space& space) {
  return std::ranges::any_of(space.get_constraints(), [&](const auto& constraint) {
    return std::ranges::any_of(constraint->get_axes(space), [&](std::size_t axis) {
      return std::isinf(space.get_axes()[axis].domain.count_values());
    });
  });
}

}  // namespace

UnvisitedPoints::UnvisitedPoints(const Space& space, std::vector<Point> queued_points,
                                 int grid_resolution)
    : space_(&space),
      queued_points_(std::move(queued_points)),
      region_sampler_(space),
      grid_(space, grid_resolution) {}

std::size_t UnvisitedPoints::compute_hash(Point point) const {
  for (std::size_t axis = 0; axis < point.size(); ++axis) {
    if (point[axis] != kInactive)
      point[axis] = space_->get_axes()[axis].domain.round_to_precision(point[axis]);
  }
  return PointHash()(point);
}

bool UnvisitedPoints::contains(const Point& point) const {
  return space_->satisfies_constraints(point) && !visited_hashes_.contains(compute_hash(point)) &&
         !space_->find_validator_error(point);
}

std::optional<Point> UnvisitedPoints::peek_queued_point() {
  while (queue_index_ < queued_points_.size() && !contains(queued_points_[queue_index_]))
    ++queue_index_;
  return queue_index_ < queued_points_.size() ? std::optional(queued_points_[queue_index_])
                                              : std::nullopt;
}

std::optional<Point> UnvisitedPoints::sample_directly(Random& random) const {
  for (int i = 0; i < kMaxDirectSampleCount && !space_->get_constraints().empty(); ++i) {
    std::optional<Point> point = region_sampler_.sample_point(random);
    if (!point || contains(*point)) return point;
  }
  return std::nullopt;
}

std::optional<Point> UnvisitedPoints::sample_by_rejection(Random& random) const {
  for (int attempt = 0; attempt < kMaxSampleAttempts; ++attempt) {
    Point point = space_->sample_point(random);
    if (contains(point)) return point;
  }
  return std::nullopt;
}

std::optional<Point> UnvisitedPoints::sample_random_point(Random& random) const {
  const bool is_small = space_->has_small_region();
  if (auto point = is_small ? sample_directly(random) : sample_by_rejection(random)) return point;
  return is_small ? sample_by_rejection(random) : sample_directly(random);
}

std::optional<Point> UnvisitedPoints::sample_point(Random& random) {
  if (auto point = sample_random_point(random)) return point;
  if (auto point = find_grid_point(kFallbackCheckLimit)) return point;
  // The grid covers only a part of a continuous region, so its end does not prove exhaustion.
  if (!visited_hashes_.empty() && has_constrained_continuous_axis(*space_) &&
      !region_sampler_.sample_point(random)) {
    throw InputError(
        "constraints: sampling finds no further feasible point, although some may remain; solve "
        "nonlinear equalities for one of their parameters, and compute it in the program");
  }
  return std::nullopt;
}

Point UnvisitedPoints::repair_move(const Point& from, Point target, Random& random) const {
  if (!space_->has_small_region()) return target;
  return region_sampler_.repair_move(from, std::move(target), random);
}

std::optional<Point> UnvisitedPoints::find_grid_point(long check_limit) {
  if (!grid_point_) grid_point_ = grid_.get_next_point(check_limit);
  for (int rejected_count = 0; grid_point_; grid_point_ = grid_.get_next_point(check_limit)) {
    if (visited_hashes_.contains(compute_hash(*grid_point_))) continue;
    const std::optional<std::string> violation = space_->find_violation(*grid_point_);
    if (!violation) break;
    if (++rejected_count == kMaxRejectedGridPoints) {
      throw InputError(fmt::format(
          "space: {} consecutive points are invalid, the last because {}; narrow the ranges",
          rejected_count, *violation));
    }
  }
  return grid_point_;
}

}  // namespace lehr
