// PauseManager: selects the paused trials to resume or to prune, and deletes their checkpoints.
#pragma once

#include <map>

#include "optimizer/paused_trials.h"
#include "studies/store/study_store.h"

namespace lehr {

/// A paused run is stored as pruned, with OutcomeCode::paused, and the optimizer receives its
/// forecast. Only then does it become a candidate for resumption, so that the decisions of a
/// reproducible study do not depend on timing.
class PauseManager {
 public:
  /// The arguments must outlive this object. `pruner` is null if the study cannot pause trials.
  PauseManager(const Study& study, StudyStore& store, const Pruner* pruner);

  /// Returns whether the trial may be paused, if its program supports that.
  bool can_pause(int trial_number) const;
  /// Returns null if the trial has never been paused.
  const PauseRecord* find_pause(int trial_number) const;
  /// Returns null unless the trial has been paused and resumed.
  const Resumption* find_resumption(int trial_number) const;
  void add_pause(const PauseRecord& pause);

  /// Call when the optimizer receives the forecast of a paused trial.
  void add_candidate(Proposal proposal, LearningCurve curve);
  int get_candidate_count() const { return candidates_.get_count(); }
  /// Prunes the least promising candidates that exceed `prune.max_paused`.
  void prune_excess_candidates(std::optional<double> best_loss);
  void prune_all_candidates();

  /// Reopens the run of the most promising candidate, if it is likely enough to reach `best_loss`.
  /// The required probability is lower if `is_search_ending`, that is, if no new trial will start.
  std::optional<PausedTrial> resume_candidate(double best_loss, int proposal_count,
                                              bool is_search_ending);

  /// Makes a paused run final, and deletes its checkpoint.
  void prune_trial(int trial_number);
  void delete_checkpoint(int trial_number) const;

 private:
  void limit_candidates(int max_count, double best_loss);

  const Study* study_;
  StudyStore* store_;
  const Pruner* pruner_;
  std::map<int, PauseRecord> pauses_;
  PausedTrials candidates_;
  int resumption_count_ = 0;
};

}  // namespace lehr
