// The `classic` optimizer: the simulated annealing of the wavelet-packet paper, with one chain,
// sequential trials, geometric cooling and small relative moves.
#pragma once

#include <unordered_map>

#include "optimizer/metropolis_chain.h"

namespace lehr {

/// The energy is 1 / value when maximizing and the value itself when minimizing. A move to a
/// visited point reuses its stored result and cools the chain, but does not create a trial.
class ClassicAnnealer final : public MetropolisChain {
 public:
  ClassicAnnealer(const OptimizerOptions& options, OptimizationProblem problem);

 private:
  double get_temperature(double /*spent_fraction*/) const override { return temperature_; }
  double compute_energy(int trial_number, const Proposal& proposal) const override;
  bool propose_move(Proposal& proposal, const BudgetStatus& budget, Random& random) override;
  bool record_result(const Proposal& proposal, const TrialResult& result) override;

  double cooling_factor_;
  double temperature_;
  std::unordered_map<int, Observation> complete_trials_;
  std::unordered_map<Point, int, PointHash> trial_number_by_point_;
};

}  // namespace lehr
