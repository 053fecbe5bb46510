// ProbeSeries: the diagnostic runs that test whether a series of failures depends on the
// parameters.
#pragma once

#include <deque>
#include <set>

#include "studies/backend/job.h"
#include "studies/scheduler/probe_points.h"
#include "studies/store/study_reader.h"

namespace lehr {

/// A probe is a job that is not stored and counts against no trial budget. The series first reruns
/// the shortest complete trials with their seeds. If there are none, or they fail with another
/// error, as they do in a program that refuses to overwrite its output, it continues with
/// ProbePoints. The caller destroys the series as soon as one probe succeeds.
class ProbeSeries {
 public:
  /// `failed_runs` are the stored failures to explain. Probes are numbered from `first_number`,
  /// which no trial may use. `study` must outlive this object.
  ProbeSeries(const Study& study, StudyReader& reader, const std::vector<Run>& failed_runs,
              int first_number);

  /// Returns std::nullopt if no probe can start now. The number of concurrent probes is at most the
  /// number that have failed, since the first is likely to succeed.
  std::optional<Job> get_next_probe();
  bool is_running(int probe_number) const { return running_numbers_.contains(probe_number); }
  /// Queues a running probe whose attempt has to be repeated.
  void requeue_probe(Job job);
  /// Records the failure of a running probe.
  void add_failure(const Run& probe);

  /// Whether the series has no further probe, and all of them have failed.
  bool has_failed() const { return is_exhausted_ && running_numbers_.empty() && queue_.empty(); }
  /// Whether any probe is a rerun of a complete trial.
  bool has_reference() const { return reference_number_.has_value(); }
  int get_next_number() const { return next_number_; }
  /// Returns a clause about the failed probes that can follow a comma, or "" if there were none.
  std::string format_evidence() const;

 private:
  void queue_probe(const Json& params);
  /// Sets `is_exhausted_` instead if the evidence suffices or the space has no further point.
  void queue_new_point();

  const Study* study_;
  fs::path study_directory_;
  int next_number_;
  ProbePoints points_;
  std::set<FailureKey> failure_keys_;
  std::optional<int> reference_number_;  // The first of the complete trials that are rerun.
  std::deque<Job> queue_;
  std::set<int> running_numbers_;
  int failure_count_ = 0;
  int new_point_count_ = 0;
  double failed_seconds_ = 0;
  bool has_reproduced_failure_ = false;
  bool is_exhausted_ = false;
};

}  // namespace lehr
