// The bounded trial history of one `anneal` chain, with the Pareto dominance rank of each trial.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "optimizer/optimizer.h"

namespace lehr {

/// Retains the best and the most recent trials, about 128 in total, so that the optimizer's time
/// per proposal does not grow with the length of the study.
class TrialHistory {
 public:
  /// Appends `trial`, replacing an earlier result with the same number. It may evict older trials,
  /// but never the one numbered `pinned_number`.
  void add_trial(Observation trial, std::optional<int> pinned_number);

  /// Removes the trial at `index` in get_trials().
  void erase_trial(std::size_t index);

  /// Returns the retained trials in insertion order.
  std::span<const Observation> get_trials() const { return trials_; }
  /// Returns how many leading trials the GP hyperparameters are fitted to. It follows the trial
  /// count in geometric steps, which amortizes the cost of fitting.
  std::size_t get_fit_count() const { return fit_count_; }
  /// Returns a number that increases whenever the first get_fit_count() trials change.
  int get_fit_version() const { return fit_version_; }

  /// Returns the index in get_trials() of a trial, or their count if it is not retained.
  std::size_t find_index(int trial_number) const;
  /// Returns how many retained trials dominate the one at `index`; 0 on the Pareto front.
  int get_rank(std::size_t index) const { return ranks_[index]; }
  /// Returns all indices by ascending rank. Among equal ranks, the most recent trial is first.
  std::vector<std::size_t> get_indices_by_rank() const;

 private:
  void append_trial(Observation trial);
  void evict_trials(std::optional<int> pinned_number);

  std::vector<Observation> trials_;
  std::vector<int> ranks_;
  std::size_t fit_count_ = 0;
  int fit_version_ = 0;
};

}  // namespace lehr
