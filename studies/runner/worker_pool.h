// WorkerPool: a study's workers. Acquires and releases their executors as the number of remaining
// jobs changes.
#pragma once

#include <vector>

#include "studies/runner/runner.h"
#include "studies/runner/worker_slot.h"

namespace lehr {

/// A slot, with the runner's record of its current job. `job`, `run`, `status` and
/// `received_step_count` are meaningful only while `is_busy`.
struct Worker {
  int index = 0;
  std::unique_ptr<WorkerSlot> slot;
  bool is_busy = false;
  Job job;
  Run run;
  RunnerStatus::WorkerStatus status;
  int received_step_count = 0;
  /// Set if `run` has ended, and its result is accepted at this running time; see ResultDelay.
  std::optional<double> accept_seconds;

  bool is_free() const { return !is_busy && slot->is_ready(); }
  /// Whether the job is a trial or a repeat, and so has a row in the store.
  bool has_stored_run() const { return !job.request.is_test && !status.is_probe; }
};

/// A range of `study.worker_count` workers, whose addresses are stable.
class WorkerPool {
 public:
  /// As WorkerSlot::Handlers, with the worker as an additional argument.
  struct Handlers {
    std::function<StepAction(Worker& worker, const WorkerMessage& step)> on_step;
    std::function<void(Worker& worker, Outcome outcome, JobEndCause cause)> on_job_end;
    WorkerMultiplexer::NoteHandler on_note;
    std::function<Json(Worker& worker, const WorkerMessage& message)> on_request;
  };

  /// Starts no process. `study` must outlive the pool.
  WorkerPool(ProcessContext context, const Study& study, const Handlers& handlers);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;

  auto begin() { return workers_.begin(); }
  auto end() { return workers_.end(); }
  Worker& get_worker(int index) { return workers_[index]; }

  bool has_running_jobs() const;
  /// Whether any program or launcher process is alive.
  bool has_live_processes() const;
  /// Returns the redactor for the study's current `env` values.
  const Redactor& get_redactor() const { return redactor_; }
  RunnerStatus make_status(double elapsed_seconds) const;

  /// Keeps or acquires up to `remaining_job_count` idle workers, preferring those that are ready,
  /// and releases the other idle workers. Returns a launcher's error if no job is running and every
  /// needed worker has reached its launch retry limit.
  std::optional<std::string> resize_pool(long remaining_job_count);

 private:
  Redactor redactor_;
  MultiplexerMap multiplexers_;
  std::vector<Worker> workers_;
};

}  // namespace lehr
