#include "studies/scheduler/probe_points.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace lehr {
namespace {

constexpr int kProbeCandidateCount = 64;
// Bounds the cost of a selection. Later points replace the earliest.
constexpr std::size_t kMaxTriedPoints = 256;
constexpr double kNewChoiceNovelty = 2;

/// Returns a value in [0, 1].
double compute_axis_distance(const Domain& domain, double left, double right) {
  if (left == right) return 0;
  if (left == kInactive || right == kInactive || domain.kind == Domain::Kind::choice) return 1;
  return std::abs(domain.to_unit(left) - domain.to_unit(right));
}

}  // namespace

void ProbePoints::add_tried_point(const Point& point) {
  unvisited_points_.mark_visited(point);
  if (tried_points_.size() == kMaxTriedPoints) tried_points_.erase(tried_points_.begin());
  tried_points_.push_back(point);
}

Point ProbePoints::move_to_bounds(Point point, Random& random) const {
  const double move_probability = random.sample_bernoulli(0.5) ? 1 : 0.5;
  // One direction for all axes reaches the lowest and the highest corner in any dimension.
  const double upper_probability = static_cast<double>(random.sample_index(3)) / 2;
  for (std::size_t axis = 0; axis < point.size(); ++axis) {
    const Domain& domain = space_->get_axes()[axis].domain;
    if (point[axis] != kInactive && domain.kind != Domain::Kind::choice &&
        random.sample_bernoulli(move_probability))
      point[axis] = domain.from_unit(random.sample_bernoulli(upper_probability) ? 1 : 0);
  }
  space_->apply_conditions(point, random);
  return point;
}

double ProbePoints::compute_novelty(const Point& point) const {
  const std::vector<Axis>& axes = space_->get_axes();
  if (axes.empty()) return 0;
  const auto axis_count = static_cast<double>(axes.size());
  std::vector<double> min_axis_distances(axes.size(), 1);
  double min_distance = axis_count;
  for (const Point& tried : tried_points_) {
    double distance = 0;
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      const double term = compute_axis_distance(axes[axis].domain, point[axis], tried[axis]);
      min_axis_distances[axis] = std::min(min_axis_distances[axis], term);
      distance += term;
    }
    min_distance = std::min(min_distance, distance);
  }
  bool has_new_choice = false;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    has_new_choice |=
        axes[axis].domain.kind == Domain::Kind::choice && min_axis_distances[axis] > 0;
  }
  return (has_new_choice ? kNewChoiceNovelty : 0) +
         std::accumulate(min_axis_distances.begin(), min_axis_distances.end(), min_distance) /
             (2 * axis_count);
}

std::optional<ProbePoints::Selection> ProbePoints::select_point(Random& random) {
  std::optional<Selection> best;
  double best_novelty = -1;
  for (int index = 0; index < kProbeCandidateCount; ++index) {
    const std::optional<Point> sample = unvisited_points_.sample_point(random);
    if (!sample) break;
    for (const Point& candidate : {*sample, move_to_bounds(*sample, random)}) {
      const double novelty = compute_novelty(candidate);
      if (novelty <= best_novelty || !unvisited_points_.contains(candidate)) continue;
      best_novelty = novelty;
      best = {candidate, novelty >= kNewChoiceNovelty};
    }
  }
  return best;
}

}  // namespace lehr
