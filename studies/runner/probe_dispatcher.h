// ProbeDispatcher: runs the probes of a FailureMonitor on the workers of a pool.
#pragma once

#include "studies/runner/worker_pool.h"
#include "studies/scheduler/failure_monitor.h"
#include "studies/scheduler/scheduler.h"

namespace lehr {

/// `now` is always the study's running time in seconds.
class ProbeDispatcher {
 public:
  /// The arguments must outlive this object.
  ProbeDispatcher(FailureMonitor& failures, Scheduler& scheduler, WorkerPool& pool)
      : failures_(&failures), scheduler_(&scheduler), pool_(&pool) {}

  /// Whether a series is in progress, during which only probes may start.
  bool is_probing() const { return failures_->get_probes() != nullptr; }
  /// Whether every probe of the series in progress has failed.
  bool has_failed() const { return is_probing() && failures_->get_probes()->has_failed(); }
  /// Whether the worker's probe belongs to the series in progress.
  bool is_needed_probe(const Worker& worker) const;
  /// Probes run where the failures occurred, because the cause may be one host or GPU. If no such
  /// worker is connected, any worker runs them.
  bool can_run_probe(const Worker& worker) const;

  /// Returns the next probe during a series, and otherwise the scheduler's next job. Starts a
  /// series if one is needed and no job is running or available.
  std::optional<Job> get_next_job(double now, bool is_phase_active);
  /// Returns a job from get_next_job() that cannot start yet.
  void requeue_job(Job job);
  /// Schedules the worker's interrupted probe again, if it is still needed.
  void requeue_probe(const Worker& worker);
  /// Records the result of the worker's probe, if it is still needed.
  void accept_probe(const Worker& worker);
  /// Ends the series, and lets the failures stand, if the time budget is exhausted.
  void enforce_deadline(double now);

  /// Describes the failures and the failed probes, with the end of the last failure's log.
  std::string format_error(StudyReader& reader) const;

 private:
  bool is_past_deadline(double now) const;

  FailureMonitor* failures_;
  Scheduler* scheduler_;
  WorkerPool* pool_;
};

void remove_probe_directory(const Job& probe);

}  // namespace lehr
