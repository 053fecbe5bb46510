// The portfolio of `anneal`: its proposal generators, and the choice among them.
#pragma once

#include <memory>
#include <vector>

#include "optimizer/move_generator.h"

namespace lehr {

/// Chooses a generator for each move by probability matching: in proportion to its recent reward
/// per trial in the current chain.
class GeneratorPortfolio {
 public:
  /// `options` and `space` must outlive the portfolio. `cost_estimator` may be empty.
  GeneratorPortfolio(const OptimizerOptions& options, const Space& space,
                     const CostEstimator& cost_estimator);

  /// Sets the point and the generator of `proposal`. Returns false if no generator has a move.
  bool propose_move(Proposal& proposal, const MoveContext& context, Random& random);
  /// Updates the generators and their records. `history` does not contain the trial yet.
  void record_trial(const Proposal& proposal, const TrialResult& result,
                    const TrialHistory& history);

 private:
  struct Entry {
    GeneratorKind kind;
    std::unique_ptr<MoveGenerator> generator;
    double prior_reward = 0;
    double reward_sum = 0;   ///< Exponentially discounted.
    double trial_count = 0;  ///< Exponentially discounted.

    double get_mean_reward() const { return (prior_reward + reward_sum) / (trial_count + 1); }
  };

  Entry& sample_entry(Random& random);

  std::vector<Entry> entries_;  // The first one applies to every space, and is the fallback.
  int result_count_ = 0;
};

}  // namespace lehr
