#include "optimizer/discrete_generator.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "optimizer/budget_estimate.h"
#include "optimizer/metropolis_chain.h"

namespace lehr {
namespace {

constexpr double kMaxAxisValueCount = 64;
constexpr double kMinPointCount = 1e6;

// The generator takes over after this many trials, once the last kStagnantTrialCount have not
// improved the best loss, and if enough trials remain for a cooling cycle.
constexpr double kMinPriorTrialCount = 100;
constexpr double kStagnantTrialCount = 20;
constexpr double kMinCycleLength = 100;
// A mostly categorical space has no smoothness for the other generators to exploit, and a cycle
// that starts from their local optimum ends worse. If the budget suffices, the generator starts
// early.
constexpr int kEarlyStartTrialCount = 24;
constexpr double kMinEarlyCycleLength = 500;
// A cooling cycle lasts until the end of the budget, but at most this many trials.
constexpr double kMaxCycleLength = 2000;
constexpr double kCycleLengthWithoutBudget = 800;

// Temperatures, as multiples of the standard deviation of a single-axis step's effect.
constexpr double kHotTemperature = 0.85;
constexpr double kColdTemperature = 0.23;
// From this fraction of a cycle on, moves start from the best trial at temperature 0.
constexpr double kQuenchProgress = 0.95;

// The walks become longer if more than this fraction of the trials move the chain, else shorter.
constexpr double kTargetMoveRate = 0.18;
constexpr double kSweepAdaptationRate = 0.15;
constexpr double kMinSweepCount = 0.15;
constexpr double kMaxSweepCount = 3;
// Bounds the predictions per walk and per neighborhood, and thus the time per proposal.
constexpr std::size_t kMaxStepCount = 256;

// A step along an axis with more values than this goes to one of the nearest ones, or at random.
constexpr std::size_t kMaxStepsPerAxis = 8;
// Noise on the predictions of the neighbors, in the units of the temperatures above.
constexpr double kNeighborNoise = 0.2;
constexpr int kMaxNeighborhoodCount = 4;

/// Returns the coordinates that a step from `coordinate` can reach.
std::vector<double> list_step_coordinates(const Domain& domain, double coordinate, Random& random) {
  std::vector<double> coordinates;
  if (coordinate == kInactive) return coordinates;
  const auto value_count = static_cast<std::size_t>(domain.count_values());
  const bool is_sampled = value_count > kMaxStepsPerAxis + 1;
  for (std::size_t i = 0; i < (is_sampled ? kMaxStepsPerAxis : value_count); ++i) {
    const auto index = static_cast<double>(is_sampled ? random.sample_index(value_count) : i);
    coordinates.push_back(is_sampled && i < 2 ? domain.get_adjacent_coordinate(coordinate, i == 0)
                                              : domain.get_grid_coordinate(index, 0));
  }
  std::erase(coordinates, coordinate);
  return coordinates;
}

const Observation& find_best_complete_trial(const MoveContext& context) {
  const Observation* best = &context.get_current_trial();
  for (const Observation& trial : context.history->get_trials()) {
    if (trial.result.is_complete() && trial.result.losses[0] < best->result.losses[0])
      best = &trial;
  }
  return *best;
}

}  // namespace

bool DiscreteGenerator::supports_space(const Space& space) {
  double point_count = 1;
  for (const Axis& axis : space.get_axes()) {
    if (axis.domain.count_values() > kMaxAxisValueCount) return false;
    point_count *= axis.domain.count_values();
  }
  return point_count >= kMinPointCount;
}

DiscreteGenerator::DiscreteGenerator(const Space& space, bool accepts_worse_trials)
    : space_(&space), accepts_worse_trials_(accepts_worse_trials), model_(space) {
  std::size_t ordered_count = 0;
  for (const Axis& axis : space.get_axes()) {
    const double value_count = axis.domain.count_values();
    neighbor_count_ += std::min<double>(value_count - 1, kMaxStepsPerAxis);
    if (axis.domain.kind != Domain::Kind::choice && value_count > 2) ++ordered_count;
  }
  is_mostly_categorical_ = 4 * ordered_count <= space.get_axes().size();
}

void DiscreteGenerator::record_trial(const Proposal& proposal, const TrialResult& result) {
  if (result.losses.size() > 1 || !result.limit_violations.empty()) has_single_criterion_ = false;
  model_.add_trial(proposal.point, result);
  ++trial_count_;
  ++trials_since_best_;
  if (is_active() || proposal.generator == GeneratorKind::neighbor) ++move_count_;
  if (result.is_complete() && (!best_loss_ || result.losses[0] < *best_loss_)) {
    best_loss_ = result.losses[0];
    trials_since_best_ = 0;
  }
}

void DiscreteGenerator::record_decision(bool has_moved) {
  unmoved_count_ = has_moved ? 0 : unmoved_count_ + 1;
  sweep_count_ *= std::exp(kSweepAdaptationRate * ((has_moved ? 1 : 0) - kTargetMoveRate));
  sweep_count_ = std::clamp(sweep_count_, kMinSweepCount, kMaxSweepCount);
}

bool DiscreteGenerator::is_frozen() const { return unmoved_count_ > neighbor_count_; }

bool DiscreteGenerator::should_start(double remaining_trial_count) const {
  if (is_mostly_categorical_ && trial_count_ >= kEarlyStartTrialCount &&
      remaining_trial_count >= kMinEarlyCycleLength && !std::isinf(remaining_trial_count)) {
    return true;
  }
  return trial_count_ >= kMinPriorTrialCount && trials_since_best_ >= kStagnantTrialCount &&
         remaining_trial_count >= kMinCycleLength;
}

/// Returns the elapsed fraction of the current cooling cycle.
double DiscreteGenerator::compute_cycle_progress(double remaining_trial_count) const {
  const double max_length =
      std::isinf(remaining_trial_count) ? kCycleLengthWithoutBudget : kMaxCycleLength;
  const double elapsed = std::fmod(move_count_, max_length);
  return elapsed / std::min(max_length, elapsed + remaining_trial_count + 1);
}

bool DiscreteGenerator::propose_move(Proposal& proposal, const MoveContext& context,
                                     Random& random) {
  const double remaining_trial_count = estimate_remaining_trials(context.budget, proposal.number);
  if (!has_single_criterion_ || !(is_active() || should_start(remaining_trial_count)) ||
      !model_.update_posterior()) {
    return false;
  }
  const double progress = compute_cycle_progress(remaining_trial_count);
  const bool is_quench = progress >= kQuenchProgress;
  const Observation& origin =
      is_quench ? find_best_complete_trial(context) : context.get_current_trial();
  const double temperature = is_quench || !accepts_worse_trials_
                                 ? 0
                                 : model_.estimate_move_stddev() * kHotTemperature *
                                       std::pow(kColdTemperature / kHotTemperature, progress);

  Query end = walk_on_model(model_.predict(origin.point), temperature, context, random);
  std::optional<Point> point = context.is_unvisited(end.point)
                                   ? std::move(end.point)
                                   : select_unvisited_neighbor(end, context, random);
  if (!point) return false;
  proposal.point = std::move(*point);
  proposal.parent = origin.number;
  proposal.temperature =
      temperature / model_.get_transform().compute_slope(origin.result.losses[0]);
  proposal.generator = GeneratorKind::neighbor;
  return true;
}

/// Returns std::nullopt if the step violates a constraint.
std::optional<DiscreteModel::Query> DiscreteGenerator::predict_step(const Query& from,
                                                                    std::size_t axis,
                                                                    double coordinate,
                                                                    const MoveContext& context,
                                                                    Random& random) const {
  Point point = from.point;
  point[axis] = coordinate;
  space_->apply_conditions(point, random);
  point = context.repair_move(from.point, std::move(point), random);
  if (!space_->satisfies_constraints(point)) return std::nullopt;
  return model_.predict_move(from, std::move(point));
}

DiscreteModel::Query DiscreteGenerator::walk_on_model(Query query, double temperature,
                                                      const MoveContext& context,
                                                      Random& random) const {
  const auto step_count =
      std::min(kMaxStepCount, static_cast<std::size_t>(std::ceil(sweep_count_ * neighbor_count_)));
  for (std::size_t i = 0; i < step_count; ++i) {
    const std::size_t axis = random.sample_index(query.point.size());
    const std::vector<double> coordinates =
        list_step_coordinates(space_->get_axes()[axis].domain, query.point[axis], random);
    if (coordinates.empty()) continue;
    const double coordinate = coordinates[random.sample_index(coordinates.size())];
    std::optional<Query> next = predict_step(query, axis, coordinate, context, random);
    if (next && next->mean - query.mean <= sample_acceptance_margin(temperature, random))
      query = std::move(*next);
  }
  return query;
}

/// Returns the unvisited neighbor of `center` with the best perturbed prediction. If all are
/// visited, it continues from a random one.
std::optional<Point> DiscreteGenerator::select_unvisited_neighbor(const Query& center,
                                                                  const MoveContext& context,
                                                                  Random& random) const {
  const double noise_stddev = kNeighborNoise * model_.estimate_move_stddev();
  Query origin = center;
  for (int attempt = 0; attempt < kMaxNeighborhoodCount; ++attempt) {
    std::vector<std::pair<std::size_t, double>> steps;
    for (std::size_t axis = 0; axis < origin.point.size(); ++axis) {
      for (const double coordinate :
           list_step_coordinates(space_->get_axes()[axis].domain, origin.point[axis], random))
        steps.emplace_back(axis, coordinate);
    }
    random.shuffle(steps);
    steps.resize(std::min(steps.size(), kMaxStepCount));
    std::vector<std::pair<double, Point>> neighbors;
    for (const auto& [axis, coordinate] : steps) {
      if (auto next = predict_step(origin, axis, coordinate, context, random)) {
        neighbors.emplace_back(next->mean + noise_stddev * random.sample_normal(),
                               std::move(next->point));
      }
    }
    if (neighbors.empty()) break;
    std::ranges::sort(neighbors);
    for (auto& [score, point] : neighbors) {
      if (context.is_unvisited(point)) return std::move(point);
    }
    origin = model_.predict_move(origin, neighbors[random.sample_index(neighbors.size())].second);
  }
  return std::nullopt;
}

}  // namespace lehr
