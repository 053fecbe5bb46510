// ConfirmationPhase: repeats the best trials on new seeds, selects the best run, and stores its
// test result and model.
#pragma once

#include <set>

#include "studies/backend/job.h"
#include "studies/scheduler/posterior_selection.h"
#include "studies/store/study_store.h"

namespace lehr {

/// All state is derived from the store, so a study that is killed in this phase resumes in it.
///
/// The candidates are the `confirm.top` trials of select_finalists(). Their repeats run in rounds
/// of one repeat per candidate. Only complete rounds are compared, so a time budget that expires
/// during a round does not bias the selection.
class ConfirmationPhase {
 public:
  /// `study` and `store` must outlive this object.
  ConfirmationPhase(const Study& study, StudyStore& store) : study_(&study), store_(&store) {}

  /// Estimates the duration of refitting the slowest candidate.
  double estimate_refit_seconds();
  /// Estimates the duration of as many rounds as fit into a third of `budget.time`.
  double estimate_repeat_seconds();

  /// Returns the longest pending repeat of the earliest incomplete round, or std::nullopt if there
  /// is none or that round cannot end within `remaining_seconds`.
  std::optional<Job> get_next_repeat(double remaining_seconds);

  /// Returns an upper bound on the number of repeats and tests still to start.
  long count_remaining_jobs() const;

  /// Selects the candidate with the fewest failed repeats, then the best posterior mean or, if
  /// select_by_posterior_mean() does not apply, the best mean. If the backend produces a model,
  /// returns the test job; otherwise stores the selection. Does neither if no trial completed or
  /// the same run is already stored as selected and its model is intact.
  std::optional<Job> finalize_selection();

  /// Makes the tested weights the study's model, and stores the selection with the test `metrics`.
  void finish_test(const Job& test_job, const Json& metrics);

 private:
  int get_candidate_count() const;
  /// Returns the best trials by value, whose durations approximate those of the finalists.
  std::vector<Trial> read_likely_candidates();
  const Finalists& get_finalists();
  std::optional<SelectedRun> select_best_run();
  bool is_last_selection(RunId id);

  const Study* study_;
  StudyStore* store_;
  std::set<RunId> dispatched_repeats_;  // Started by this object, or stored as finished.
  Finalists finalists_;
  int finalists_trial_count_ = -1;  // The number of finished trials when they were selected.
};

}  // namespace lehr
