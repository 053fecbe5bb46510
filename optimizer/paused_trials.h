// PausedTrials: ranks the paused trials by their probability of becoming the best trial.
#pragma once

#include <map>

#include "optimizer/pruner.h"

namespace lehr {

struct PausedTrial {
  Proposal proposal;
  LearningCurve curve;
  std::optional<double> reported_progress;
};

/// A ranking depends only on the trials, the pruner's curves and `best_loss`, and not on earlier
/// calls. Of trials with equal probabilities, the one with the lower number ranks higher.
class PausedTrials {
 public:
  void add_trial(PausedTrial trial);
  PausedTrial remove_trial(int trial_number);
  int get_count() const { return static_cast<int>(entries_.size()); }

  struct RankedTrial {
    int number;
    double probability;  ///< That its final loss is at most `best_loss`.
  };
  /// Returns the trials, most promising first. Pass the same `pruner` to every call.
  std::vector<RankedTrial> rank_trials(const Pruner& pruner, double best_loss);

 private:
  struct Entry {
    PausedTrial trial;
    std::optional<LossForecast> forecast;
    std::size_t curve_count = 0;  // The number of curves from which `forecast` was computed.
  };

  std::map<int, Entry> entries_;
};

}  // namespace lehr
