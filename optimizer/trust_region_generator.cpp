#include "optimizer/trust_region_generator.h"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <utility>

#include "optimizer/ranking.h"

namespace lehr {
namespace {

// A stepped range with fewer values is treated like a choice.
constexpr double kMinAxisValueCount = 16;
// The time per step is cubic in the number of axes, so more axes disable the generator.
constexpr std::size_t kMaxStepAxisCount = 200;
// The region has converged when its trials are this close, in normalized coordinates.
constexpr double kMinTrialSpacing = 1e-8;
// The region starts again from the best trial after this many trials. This bounds the time that
// resuming needs to restore it.
constexpr int kTrialsPerRegion = 4096;

/// Returns the finely resolved ranges on which no condition depends.
std::vector<std::size_t> find_step_axes(const Space& space) {
  std::vector<std::size_t> indices;
  for (std::size_t index = 0; index < space.get_axes().size(); ++index) {
    const Axis& axis = space.get_axes()[index];
    for (const Condition& condition : axis.conditions) std::erase(indices, condition.axis);
    if (axis.domain.is_range() && axis.domain.low < axis.domain.high &&
        axis.domain.count_values() >= kMinAxisValueCount)
      indices.push_back(index);
  }
  if (indices.size() > kMaxStepAxisCount) indices.clear();
  return indices;
}

}  // namespace

TrustRegionGenerator::TrustRegionGenerator(const Space& space)
    : space_(&space), axes_(find_step_axes(space)), region_(std::ssize(axes_)) {}

void TrustRegionGenerator::record_trial(const Proposal& proposal, const TrialResult& result) {
  if (axes_.empty() || !result.is_complete() || result.losses.size() > 1) return;
  if (++trials_since_reset_ == kTrialsPerRegion) {
    trials_since_reset_ = 0;
    region_ = TrustRegion(std::ssize(axes_));
    queued_trials_.clear();
    if (best_trial_) queued_trials_.push_back(*best_trial_);
  }
  const double loss = result.losses[0];
  const bool is_best = is_feasible(result) && (!best_trial_ || loss < best_trial_->loss);
  queued_trials_.push_back({proposal.point, loss, is_best});
  if (is_best) best_trial_ = queued_trials_.back();
}

std::optional<Point> TrustRegionGenerator::propose_move(const MoveContext& context,
                                                        Random& random) {
  if (!best_trial_) return std::nullopt;
  const Point& center = best_trial_->point;
  for (const QueuedTrial& trial : std::exchange(queued_trials_, {}))
    region_.add_trial(encode_trial(trial), trial.is_new_center);
  const std::optional<LocalFit> fit = region_.fit_model();
  if (!fit || fit->spacing < kMinTrialSpacing * fit->transform.norm()) return std::nullopt;
  const StepBounds bounds = get_step_bounds(center, *fit);
  if (bounds.indices.empty()) return std::nullopt;
  const Eigen::VectorXd step =
      sample_trust_region_step(*fit, bounds, context.pending_points.size(), random);
  if (!step.allFinite()) return std::nullopt;

  Point point = center;
  for (Eigen::Index i = 0; i < step.size(); ++i) {
    point[axes_[bounds.indices[i]]] =
        get_domain(bounds.indices[i]).from_unit(step[i] - bounds.lower[i]);
  }
  point = context.repair_move(center, std::move(point), random);
  if (!context.is_unvisited(point)) return std::nullopt;
  return point;
}

LocalTrial TrustRegionGenerator::encode_trial(const QueuedTrial& trial) const {
  Eigen::VectorXd position = Eigen::VectorXd::Constant(std::ssize(axes_), 0.5);
  Point other_axes = trial.point;
  for (Eigen::Index i = 0; i < position.size(); ++i) {
    double& coordinate = other_axes[axes_[i]];
    if (coordinate != kInactive) position[i] = get_domain(i).to_unit(std::exchange(coordinate, 0));
  }
  return {std::move(position), boost::hash_value(other_axes), trial.loss};
}

/// Excludes the inactive axes, and those at a bound beyond which the model expects a lower loss.
StepBounds TrustRegionGenerator::get_step_bounds(const Point& center, const LocalFit& fit) const {
  const Eigen::VectorXd gradient =
      fit.transform * fit.model.compute_gradient(Eigen::VectorXd::Zero(std::ssize(axes_)));
  StepBounds bounds;
  std::vector<double> lower;
  for (Eigen::Index i = 0; i < gradient.size(); ++i) {
    const double coordinate = center[axes_[i]];
    const Domain& domain = get_domain(i);
    if (coordinate == kInactive || coordinate == (gradient[i] > 0 ? domain.low : domain.high))
      continue;
    bounds.indices.push_back(i);
    lower.push_back(-domain.to_unit(coordinate));
  }
  bounds.lower = Eigen::VectorXd::Map(lower.data(), std::ssize(lower));
  bounds.upper = bounds.lower.array() + 1;
  return bounds;
}

}  // namespace lehr
