#include "optimizer/rank_annealer.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "optimizer/ranking.h"

namespace lehr {
namespace {

// From the best trial, the second best is accepted with probability 2^(-1 / temperature).
constexpr double kInitialTemperature = 1;
constexpr double kFinalTemperature = 0.3;

// A chain cools over the budget, or over this linear function of its dimension if that is shorter.
constexpr double kBaseCoolingTrials = 300;
constexpr double kCoolingTrialsPerAxis = 10;

// The initial design: a chain starts with this many points that the surrogate does not select.
constexpr std::size_t kInitialPointCount = 4;
// With a cost estimator, each random initial point is the cheapest of this many samples.
constexpr int kSamplesPerInitialPoint = 4;
// The surrogate is conditioned on at most this many pending points, the most recent ones.
constexpr std::size_t kMaxPendingPoints = 64;

bool is_discrete_move(const Proposal& proposal) {
  return proposal.generator == GeneratorKind::neighbor;
}

OptimizationProblem append_start_point(OptimizationProblem problem) {
  problem.queued_points.push_back(problem.space->get_start_point());
  return problem;
}

}  // namespace

RankAnnealer::RankAnnealer(OptimizerOptions options, OptimizationProblem problem)
    : MetropolisChain(append_start_point(std::move(problem))),
      options_(std::move(options)),
      portfolio_(options_, get_space(), get_cost_estimator()),
      restart_policy_(get_space()) {
  if (options_.is_enabled(AnnealComponent::neighbors) &&
      options_.is_enabled(AnnealComponent::model) &&
      DiscreteGenerator::supports_space(get_space())) {
    discrete_generator_.emplace(get_space(), options_.is_enabled(AnnealComponent::metropolis));
  }
  if (options_.is_enabled(AnnealComponent::repeats) && allows_repeats())
    noise_generator_.emplace(get_space());
}

double RankAnnealer::get_cooling_fraction(double spent_fraction) const {
  const double cooling_trials =
      kBaseCoolingTrials +
      kCoolingTrialsPerAxis * static_cast<double>(get_space().get_axes().size());
  return std::max(0.0, 1 - std::max(spent_fraction, chain_length_ / cooling_trials));
}

double RankAnnealer::get_temperature(double spent_fraction) const {
  if (!options_.is_enabled(AnnealComponent::metropolis)) return 0;
  return kFinalTemperature *
         std::pow(kInitialTemperature / kFinalTemperature, get_cooling_fraction(spent_fraction));
}

double RankAnnealer::compute_energy(int trial_number, const Proposal& proposal) const {
  const std::size_t index = history_.find_index(trial_number);
  return is_discrete_move(proposal) ? history_.get_trials()[index].result.losses[0]
                                    : std::log1p(history_.get_rank(index));
}

std::optional<double> RankAnnealer::compute_prune_threshold(double max_energy,
                                                            const Proposal& proposal) const {
  if (is_discrete_move(proposal)) return max_energy;
  // To reach rank r or better, a trial must be no worse than the trial that currently has rank r.
  const std::vector<std::size_t> ranking = history_.get_indices_by_rank();
  const double rank = std::floor(std::expm1(max_energy) + 1e-9);
  if (rank >= static_cast<double>(ranking.size())) return std::nullopt;
  const TrialResult& result = history_.get_trials()[ranking[static_cast<std::size_t>(rank)]].result;
  if (result.losses.size() != 1 || sum_violations(result) > 0) return std::nullopt;
  return result.losses[0];
}

bool RankAnnealer::propose_move(Proposal& proposal, const BudgetStatus& budget, Random& random) {
  const std::optional<int> current_trial = get_current_trial();
  if (!current_trial ||
      history_.get_trials().size() + get_pending_points().size() < kInitialPointCount) {
    return propose_initial_point(proposal, random);
  }
  const MoveContext context = make_move_context(*current_trial, budget);
  if (noise_generator_ &&
      noise_generator_->propose_move(proposal, context, get_pending_points(), random)) {
    return true;
  }
  if (discrete_generator_ && discrete_generator_->propose_move(proposal, context, random))
    return true;
  if (!portfolio_.propose_move(proposal, context, random)) return false;
  proposal.parent = current_trial;
  return true;
}

MoveContext RankAnnealer::make_move_context(int current_trial, const BudgetStatus& budget) const {
  MoveContext context{.history = &history_,
                      .current_index = history_.find_index(current_trial),
                      .cooling_fraction = get_cooling_fraction(budget.spent_fraction),
                      .budget = budget,
                      .is_unvisited = [this](const Point& point) { return is_unvisited(point); },
                      .repair_move =
                          [this](const Point& from, Point target, Random& random) {
                            return repair_move(from, std::move(target), random);
                          }};
  for (const Point& point : get_pending_points() | std::views::values | std::views::reverse |
                                std::views::take(kMaxPendingPoints)) {
    if (options_.is_enabled(AnnealComponent::pending)) context.pending_points.push_back(point);
  }
  return context;
}

/// Proposes the cheapest of several random points. Returns false if costs are unknown or disabled.
bool RankAnnealer::propose_initial_point(Proposal& proposal, Random& random) {
  if (!get_cost_estimator() || !options_.is_enabled(AnnealComponent::cost)) return false;
  std::vector<Point> points;
  for (int i = 0; i < kSamplesPerInitialPoint; ++i) {
    if (auto point = sample_unvisited_point(random)) points.push_back(std::move(*point));
  }
  if (!points.empty()) proposal.point = std::ranges::min(points, {}, get_cost_estimator());
  return !points.empty();
}

bool RankAnnealer::record_result(const Proposal& proposal, const TrialResult& result) {
  max_told_number_ = std::max(max_told_number_, proposal.number);
  if (noise_generator_) noise_generator_->record_trial(proposal, result);
  if (proposal.generator == GeneratorKind::repeat) return false;
  const bool is_current_chain = !proposal.parent || *proposal.parent > restart_trial_number_;
  if (discrete_generator_) discrete_generator_->record_trial(proposal, result);
  if (discrete_generator_ && discrete_generator_->is_active()) {
    portfolio_.record_trial(proposal, result, history_);
    history_.add_trial({proposal.point, result, proposal.number}, get_current_trial());
    return is_current_chain;
  }
  if (!is_current_chain) return false;

  ++chain_length_;
  restart_policy_.record_result(result, history_);
  if (options_.is_enabled(AnnealComponent::restarts) && get_cooling_fraction(0) == 0 &&
      restart_policy_.is_stagnant()) {
    restart_chain();
    return false;
  }
  portfolio_.record_trial(proposal, result, history_);
  history_.add_trial({proposal.point, result, proposal.number}, get_current_trial());
  return true;
}

/// Restarts a frozen discrete chain. Its history is kept, because its last moves start from the
/// best trial of all chains.
void RankAnnealer::record_decision(const Proposal& proposal, std::optional<int> previous_trial) {
  const std::optional<int> current_trial = get_current_trial();
  if (!discrete_generator_ || !is_discrete_move(proposal) || !previous_trial || !current_trial)
    return;
  discrete_generator_->record_decision(compute_energy(*current_trial, proposal) !=
                                       compute_energy(*previous_trial, proposal));
  if (options_.is_enabled(AnnealComponent::restarts) && discrete_generator_->is_frozen()) {
    discrete_generator_->record_restart();
    restart_trial_number_ = max_told_number_;
    set_current_trial(std::nullopt);
  }
}

void RankAnnealer::restart_chain() {
  history_ = {};
  chain_length_ = 0;
  portfolio_ = {options_, get_space(), get_cost_estimator()};
  restart_policy_ = RestartPolicy(get_space());
  restart_trial_number_ = max_told_number_;
  set_current_trial(std::nullopt);
}

}  // namespace lehr
