#include "optimizer/metropolis_chain.h"

#include <cmath>

namespace lehr {

double sample_acceptance_margin(double temperature, Random& random) {
  return -temperature * std::log(1 - random.sample_uniform());
}

MetropolisChain::MetropolisChain(OptimizationProblem problem)
    : problem_(std::move(problem)), unvisited_points_(*problem_.space, problem_.queued_points) {}

std::optional<Proposal> MetropolisChain::ask(int trial_number, const BudgetStatus& budget) {
  Random random(problem_.seed, RandomStream::proposal, trial_number);
  Proposal proposal{.number = trial_number, .temperature = get_temperature(budget.spent_fraction)};

  if (auto queued_point = unvisited_points_.peek_queued_point()) {
    proposal.point = std::move(*queued_point);
    return proposal;
  }
  if (!propose_move(proposal, budget, random)) {
    auto random_point = sample_unvisited_point(random);
    if (!random_point) return std::nullopt;
    proposal.point = std::move(*random_point);
  }
  // A pruned repeat would say nothing about the noise.
  if (current_trial_ && proposal.generator != GeneratorKind::repeat) {
    proposal.prune_threshold =
        compute_prune_threshold(compute_acceptance_threshold(proposal, *current_trial_), proposal);
  }
  return proposal;
}

void MetropolisChain::mark_pending(const Proposal& proposal) {
  unvisited_points_.mark_visited(proposal.point);
  pending_points_[proposal.number] = proposal.point;
}

std::optional<bool> MetropolisChain::tell(const Proposal& proposal, const TrialResult& result) {
  pending_points_.erase(proposal.number);
  const bool is_accepted =
      record_result(proposal, result) && result.is_complete() &&
      (!current_trial_ || compute_energy(proposal.number, proposal) <=
                              compute_acceptance_threshold(proposal, *current_trial_));
  const std::optional<int> previous_trial = current_trial_;
  if (is_accepted) current_trial_ = proposal.number;
  record_decision(proposal, previous_trial);
  return is_accepted;
}

double MetropolisChain::compute_acceptance_threshold(const Proposal& proposal,
                                                     int from_trial) const {
  Random random(problem_.seed, RandomStream::acceptance, proposal.number);
  return compute_energy(from_trial, proposal) +
         sample_acceptance_margin(proposal.temperature.value_or(0), random);
}

}  // namespace lehr
