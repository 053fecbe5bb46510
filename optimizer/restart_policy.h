// Stagnation detection: decides when an `anneal` chain has converged and should restart.
#pragma once

#include "optimizer/trial_history.h"

namespace lehr {

/// Counts the trials since the chain last made a significant improvement.
class RestartPolicy {
 public:
  explicit RestartPolicy(const Space& space);

  /// `history` does not contain the trial yet.
  void record_result(const TrialResult& result, const TrialHistory& history);
  bool is_stagnant() const { return stagnant_trial_count_ > max_stagnant_trials_; }

 private:
  std::size_t max_stagnant_trials_;
  std::size_t stagnant_trial_count_ = 0;
};

}  // namespace lehr
