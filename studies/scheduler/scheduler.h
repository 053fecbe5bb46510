// Scheduler: decides which job runs next, through the phases search, confirmation and test.
#pragma once

#include "studies/backend/step_objective.h"
#include "studies/scheduler/search_phase.h"
#include "studies/scheduler/time_budget.h"

namespace lehr {

/// Uses no processes and no clock, so that both the runner and the ask-and-tell API can drive it.
/// In all methods, `now` is the study's running time in seconds, and `has_running_jobs` is whether
/// any job that get_next_job() returned has not ended yet. A phase ends when it has no job to start
/// and none is running.
class Scheduler {
 public:
  /// `study` and `store` must outlive the scheduler.
  Scheduler(const Study& study, StudyStore& store);

  /// Returns std::nullopt if no job can start now.
  std::optional<Job> get_next_job(double now, bool has_running_jobs);
  /// Ends each phase that is known to be over without asking the optimizer for a proposal.
  void advance_phase(double now, bool has_running_jobs);
  /// Queues a job whose run ended as interrupted. Queued jobs start before any new job.
  void requeue_job(Job job);
  /// Returns an upper bound on the number of jobs still to start, excluding future retries.
  long count_remaining_jobs(double now) const;

  /// Stores a finished trial that ran elsewhere, as if it were the next one, and returns its
  /// number. `start_time` is a Unix time in seconds. Throws InputError if the search has ended, or
  /// if the parameters are outside a declared space.
  int add_finished_trial(Trial trial, const std::vector<Step>& steps,
                         std::optional<double> start_time);

  /// Handles a `suggest` or `update` message of a running trial or repeat. Returns the reply, or
  /// null if there is none.
  Json handle_request(Job& job, const WorkerMessage& message);
  /// Stores a step, the attempt's `step_index`th (from 0), and returns whether the run continues.
  /// The first step replaces those of earlier attempts that have the same or a higher number.
  StepAction record_step(const Run& run, int step_index, const WorkerMessage& step, double now);
  /// Whether `run` must be interrupted to keep the study within `budget.time`.
  bool should_preempt(const Run& run, double now);
  /// Stores the ended run, after setting its forecast if it was pruned.
  void end_run(Run& run, double now);
  /// See ConfirmationPhase::finish_test().
  void finish_test(const Job& test_job, const Json& metrics) {
    confirmation_.finish_test(test_job, metrics);
  }

  /// Ends the search once its running trials have finished.
  void request_stop() { search_.request_stop(); }

  bool is_done() const { return phase_ == Phase::done; }
  /// Returns why the search phase ended, or std::nullopt until it has. Always set if is_done().
  const std::optional<StopReason>& get_stop_reason() const { return stop_reason_; }

 private:
  enum class Phase : std::uint8_t { search, confirmation, test, done };

  /// The steps of earlier attempts that precede those of the current one.
  struct KeptSteps {
    int count = 0;
    double elapsed_seconds = 0;
  };

  bool can_start_trial(double now, bool has_running_jobs) const;
  void end_search();
  void start_steps(RunId id, std::int64_t first_step);
  /// A study that produces a model may exceed `budget.time` until it has one.
  bool needs_first_model();

  const Study* study_;
  StudyStore* store_;
  SearchPhase search_;
  ConfirmationPhase confirmation_;
  TimeBudget time_budget_;
  StepObjective step_objective_;
  Phase phase_ = Phase::search;
  std::deque<Job> queued_jobs_;
  std::map<RunId, KeptSteps> kept_steps_;  // Only for the runs that continue an earlier attempt.
  std::optional<StopReason> stop_reason_;
};

}  // namespace lehr
