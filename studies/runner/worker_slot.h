// WorkerSlot: runs one job at a time, in a new process or a persistent worker, and converts the
// program's output and exit status into the job's Outcome.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "studies/backend/output_parser.h"
#include "studies/process/child_process.h"
#include "studies/process/worker_multiplexer.h"
#include "studies/store/redactor.h"
#include "studies/store/run_log.h"

namespace lehr {

class WorkerSlot {
 public:
  /// All four must be set.
  struct Handlers {
    std::function<StepAction(const WorkerMessage& step)> on_step;
    /// Called once per job, unless request_shutdown() drops the job. The slot is already idle.
    std::function<void(Outcome outcome, JobEndCause cause)> on_job_end;
    WorkerMultiplexer::NoteHandler on_note;
    /// Handles a `suggest` or `update` message. Returns the reply, or null if there is none.
    std::function<Json(const WorkerMessage& message)> on_request;
  };

  /// `study`, `redactor` and `multiplexers` must outlive the slot.
  WorkerSlot(ProcessContext context, const Study& study, const Redactor& redactor,
             MultiplexerMap& multiplexers, int worker_index, Handlers handlers);

  /// Whether an idle slot can start a job. If not, call get_executor().acquire_worker().
  bool is_ready() const { return channel_ ? !is_shutting_down_ : executor_->is_ready(); }
  /// Whether the program is running, so that the next job would not start a new process.
  bool has_channel() const { return channel_ != nullptr; }
  /// Whether the program or its launcher is running.
  bool has_process() const { return channel_ != nullptr || executor_->has_process(); }
  Executor& get_executor() const { return *executor_; }
  /// See Channel::get_process_tag(); 0 if the program is not running.
  int get_process_tag() const { return channel_ ? channel_->get_process_tag() : 0; }

  /// Throws std::runtime_error if the program cannot be started.
  void start_job(const Job& job);
  /// Kills the job's process. The job ends with these values once the process has exited, and so
  /// has released its memory. Does nothing if the slot is idle or the job is already aborted.
  void abort_job(RunState state, OutcomeCode code, const std::string& message);

  /// Drops the current job and asks the process to exit: with SIGTERM if it is busy, and by closing
  /// its stdin in any case. Releases the executor.
  void request_shutdown();

 private:
  struct ActiveJob {
    Job job;
    OutputParser parser;
    StepAction step_action = StepAction::proceed;  // Keeps the first value other than `proceed`.
    std::optional<Outcome> abort_outcome;
  };

  bool is_process_shared(const Job& job) const;
  std::unique_ptr<Channel> open_channel(const Job& job);
  void on_line(std::string_view line);
  void on_message(WorkerMessage message);
  void on_exit(const ExitStatus& status);
  /// Ends a job whose program sent its final message or, for a command, exited successfully.
  void finish_job();
  /// Returns an outcome with the metrics that have been reported so far.
  Outcome make_partial_outcome(RunState state, OutcomeCode code = OutcomeCode::none,
                               const std::string& message = "") const;
  /// Returns the outcome of a job whose process ended without a result.
  Outcome make_exit_outcome(const ExitStatus& status) const;
  void end_job(Outcome outcome, JobEndCause cause = JobEndCause::normal);

  const Study* study_;
  const Redactor* redactor_;
  MultiplexerMap* multiplexers_;
  int worker_index_;
  bool is_persistent_;
  Handlers handlers_;
  std::unique_ptr<Executor> executor_;
  std::unique_ptr<Channel> channel_;
  bool has_channel_finished_job_ = false;
  bool is_shutting_down_ = false;
  std::unique_ptr<ActiveJob> active_job_;
  RunLog log_;
};

}  // namespace lehr
