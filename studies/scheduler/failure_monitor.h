// FailureMonitor: stops a study whose runs fail whatever their parameters are, and keeps those
// failures from spending its budget.
#pragma once

#include <optional>
#include <vector>

#include "studies/scheduler/probe_series.h"
#include "studies/store/study_store.h"

namespace lehr {

/// A failure is *unexplained* until a run that started after it completes. After 4 + `workers`
/// consecutive failures, or before a phase ends with two unexplained ones, the caller starts no
/// further job and runs a ProbeSeries. If a probe succeeds, the failures stand, and the threshold
/// doubles so that the number of series stays logarithmic. If all fail, the study stops, and the
/// unexplained failures become interrupted runs. Pruned runs are no evidence either way, since they
/// skip the end of the program.
class FailureMonitor {
 public:
  /// Prepares the stored failures for a resumption, so it must precede the Scheduler's constructor:
  /// - If every trial has failed, all of them are reopened.
  /// - If no trial has a result, the failures that a change has excluded are reopened.
  /// - So are the exceptions of a Python objective that has changed.
  /// - A reproducible study deletes the proposals that depend on the result of a reopened trial.
  ///
  /// The threshold grows by the number of reopened trials, so each resumption gets further than the
  /// last. `study` and `store` must outlive this object.
  FailureMonitor(const Study& study, StudyStore& store);

  /// Call for each stored run that ends. May start a series.
  void add_run(const Run& run);

  /// Whether the current phase may not end yet. A study without a complete trial may end, since a
  /// resumption reopens all of its trials.
  bool needs_probes() const {
    return series_ || (has_complete_run_ && unexplained_failures_.size() >= 2);
  }
  /// Requires needs_probes(). Does nothing if a series is in progress.
  void start_probes();
  /// Returns the series in progress, or nullptr.
  ProbeSeries* get_probes() { return series_ ? &*series_ : nullptr; }
  /// Call for each finished probe of the series in progress.
  void add_probe(const Run& probe);
  /// Ends the series, and lets the unexplained failures stand.
  void accept_failures();

  const std::vector<Run>& get_unexplained_failures() const { return unexplained_failures_; }
  /// Describes the unexplained failures and the failed probes.
  std::string format_error() const;
  /// Marks the unexplained failures as interrupted in the store. The Scheduler is invalid
  /// afterwards.
  void reopen_failures();

 private:
  void restore_failures(const std::vector<Trial>& trials);
  void end_probes();

  const Study* study_;
  StudyStore* store_;
  int threshold_;
  int consecutive_failure_count_ = 0;
  int next_probe_number_ = 0;
  bool has_complete_run_ = false;
  std::vector<Run> unexplained_failures_;
  std::optional<ProbeSeries> series_;
};

/// Whether at least one trial has failed, and none has completed or been pruned.
bool has_only_failures(StudyReader& reader);

}  // namespace lehr
