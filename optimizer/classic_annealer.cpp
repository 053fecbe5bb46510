#include "optimizer/classic_annealer.h"

#include "search_spaces/moves.h"

namespace lehr {
namespace {

// After this many consecutive moves to visited or infeasible points, a random point is proposed.
constexpr int kMaxMoveAttempts = 1000;

OptimizationProblem add_start_point_if_queue_empty(OptimizationProblem problem) {
  if (problem.queued_points.empty())
    problem.queued_points.push_back(problem.space->get_start_point());
  return problem;
}

}  // namespace

ClassicAnnealer::ClassicAnnealer(const OptimizerOptions& options, OptimizationProblem problem)
    : MetropolisChain(add_start_point_if_queue_empty(std::move(problem))),
      cooling_factor_(options.cooling_factor),
      temperature_(options.initial_temperature) {}

double ClassicAnnealer::compute_energy(int trial_number, const Proposal& /*proposal*/) const {
  const double value = to_loss(get_goal(), complete_trials_.at(trial_number).result.losses[0]);
  if (get_goal() == Goal::minimize) return value;
  // Below kMinValue, 1 / value is replaced by its tangent, so that the energy remains monotonic for
  // zero and negative values.
  constexpr double kMinValue = 1e-6;
  return value >= kMinValue ? 1 / value : (2 - value / kMinValue) / kMinValue;
}

bool ClassicAnnealer::propose_move(Proposal& proposal, const BudgetStatus& /*budget*/,
                                   Random& random) {
  std::optional<int> from = get_current_trial();
  double temperature = temperature_;
  for (int attempt = 0; from && attempt < kMaxMoveAttempts; ++attempt) {
    const Point& origin = complete_trials_.at(*from).point;
    Point point = repair_move(origin, make_percent_move(get_space(), origin, random), random);
    if (is_unvisited(point)) {
      proposal = {proposal.number, std::move(point), from, temperature};
      return true;
    }
    const auto visited = trial_number_by_point_.find(point);
    if (visited == trial_number_by_point_.end()) continue;  // The point violates a constraint.
    const int to = visited->second;
    if (complete_trials_.contains(to) &&
        compute_energy(to, proposal) - compute_energy(*from, proposal) <=
            sample_acceptance_margin(temperature, random)) {
      from = to;
    }
    temperature *= cooling_factor_;
  }
  return false;
}

bool ClassicAnnealer::record_result(const Proposal& proposal, const TrialResult& result) {
  trial_number_by_point_[proposal.point] = proposal.number;
  if (result.is_complete()) complete_trials_[proposal.number] = {proposal.point, result};
  // The proposal carries the chain's state and temperature after the revisits that preceded it.
  temperature_ = proposal.temperature.value_or(temperature_) * cooling_factor_;
  if (proposal.parent && complete_trials_.contains(*proposal.parent))
    set_current_trial(proposal.parent);
  return true;
}

}  // namespace lehr
