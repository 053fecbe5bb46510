// The default optimizer, `anneal`: simulated annealing on ranks, whose moves come from a
// portfolio of proposal generators.
#pragma once

#include "optimizer/discrete_generator.h"
#include "optimizer/generator_portfolio.h"
#include "optimizer/metropolis_chain.h"
#include "optimizer/noise_generator.h"
#include "optimizer/restart_policy.h"
#include "optimizer/trial_history.h"

namespace lehr {

/// A trial's energy is log(1 + rank), so the search is invariant to the objective's scale and the
/// cooling schedule depends only on the budget. Parallel trials are moves of one Markov chain; the
/// Metropolis criterion is applied to each when its result arrives. A chain that has cooled and
/// stagnated restarts with an empty history. In a large discrete space, DiscreteGenerator takes
/// over from the portfolio, and the energy of its moves is the loss itself. See docs/algorithm.md.
class RankAnnealer final : public MetropolisChain {
 public:
  RankAnnealer(OptimizerOptions options, OptimizationProblem problem);

 private:
  double get_temperature(double spent_fraction) const override;
  double compute_energy(int trial_number, const Proposal& proposal) const override;
  bool propose_move(Proposal& proposal, const BudgetStatus& budget, Random& random) override;
  bool record_result(const Proposal& proposal, const TrialResult& result) override;
  void record_decision(const Proposal& proposal, std::optional<int> previous_trial) override;
  std::optional<double> compute_prune_threshold(double max_energy,
                                                const Proposal& proposal) const override;

  /// Returns the remaining fraction of the cooling schedule, which decreases from 1 to 0.
  double get_cooling_fraction(double spent_fraction) const;
  bool propose_initial_point(Proposal& proposal, Random& random);
  MoveContext make_move_context(int current_trial, const BudgetStatus& budget) const;
  void restart_chain();

  OptimizerOptions options_;
  GeneratorPortfolio portfolio_;
  std::optional<DiscreteGenerator> discrete_generator_;  // Only in a large discrete space.
  std::optional<NoiseGenerator> noise_generator_;        // Only if points may be repeated.
  RestartPolicy restart_policy_;
  TrialHistory history_;
  int chain_length_ = 0;  // The number of results since the last restart.
  int max_told_number_ = -1;
  int restart_trial_number_ = -1;  // Trials up to this number belong to earlier chains.
};

}  // namespace lehr
