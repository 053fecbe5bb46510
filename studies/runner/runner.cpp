#include "studies/runner/runner.h"

#include <algorithm>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <chrono>
#include <csignal>
#include <set>
#include <utility>

#include "studies/backend/suggestions.h"
#include "studies/backend/trial_backend.h"
#include "studies/runner/caller_connection.h"
#include "studies/runner/commit_batcher.h"
#include "studies/runner/file_change_detector.h"
#include "studies/runner/probe_dispatcher.h"
#include "studies/runner/resource_monitor.h"
#include "studies/runner/result_delay.h"
#include "studies/runner/running_clock.h"
#include "studies/runner/termination_signals.h"
#include "studies/runner/worker_pool.h"
#include "studies/scheduler/failure_monitor.h"
#include "studies/scheduler/retry_policy.h"
#include "studies/scheduler/scheduler.h"

namespace lehr {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// The period of status updates and memory checks, and the maximum delay of a batched commit.
constexpr auto kTickInterval = RunningClock::kMaxReadInterval;
// The running time is committed at least this often, so a killed runner loses at most this much.
constexpr auto kHeartbeatInterval = 1s;
// How long processes may take to exit at shutdown before they are killed.
constexpr auto kShutdownTimeout = 1s;

class Runner {
 public:
  Runner(const Study& study, StudyStore& store, RunnerObserver& observer)
      : study_(&study),
        store_(&store),
        observer_(&observer),
        clock_(store.read_study().elapsed_seconds),
        failures_(study, store),
        scheduler_(study, store),
        retry_policy_(study.program.per_trial),
        file_changes_(study, store, std::bind_front(&Runner::on_note, this)),
        reaper_(!study.program.launcher.is_local(),
                std::bind_front(&LauncherConfig::make_cancel_command, study.program.launcher)),
        resource_monitor_(study.program.per_trial, reaper_),
        caller_(observer),
        commit_batcher_(study, store, caller_),
        pool_({&io_, &reaper_, caller_.get_fork_server()}, study,
              {.on_step = std::bind_front(&Runner::on_step, this),
               .on_job_end = std::bind_front(&Runner::on_job_end, this),
               .on_note = std::bind_front(&Runner::on_worker_note, this),
               .on_request = std::bind_front(&Runner::on_request, this)}) {}

  bool run_event_loop() {
    const auto work_guard = boost::asio::make_work_guard(io_);
    caller_.open_connection(io_, *study_, *store_);
    for (auto next_tick = Clock::now() + kTickInterval; !should_stop();) {
      enforce_deadlines();
      dispatch_jobs(next_tick);
      if (is_done() || should_stop()) break;
      // Committing after the dispatch overlaps the disk sync with the next trial.
      if (commit_batcher_.is_commit_due(caller_.is_synchronous()))
        commit_batcher_.try_commit(clock_.read_seconds());
      process_events(std::min(next_tick, get_next_accept_time()));
      if (Clock::now() >= next_tick) {
        on_tick();
        next_tick = Clock::now() + kTickInterval;
      }
    }
    shut_down();
    if (fatal_error_) throw std::runtime_error(*fatal_error_);
    return scheduler_.is_done() || !is_signaled();
  }

 private:
  bool is_signaled() const { return signals_.get_count() > 0; }
  bool should_stop() const { return is_signaled() || fatal_error_; }
  bool is_done() const {
    return scheduler_.is_done() || (caller_.is_stop_requested() && !pool_.has_running_jobs());
  }
  /// Whether the caller has stopped the study, or may stop it in response to an event.
  bool is_blocked_by_caller() const {
    return caller_.is_stop_requested() || caller_.has_unacknowledged_events() ||
           (caller_.is_synchronous() && commit_batcher_.has_unreported_runs());
  }

  /// Returns when the first delayed result is due.
  Clock::time_point get_next_accept_time() {
    double delay_seconds = ResultDelay::kMaxSeconds;
    const double now = clock_.read_seconds();
    for (const Worker& worker : pool_) {
      if (worker.accept_seconds)
        delay_seconds = std::min(delay_seconds, *worker.accept_seconds - now);
    }
    // In the future, because a deadline that has passed would starve the event handlers.
    return Clock::now() + std::chrono::ceil<std::chrono::milliseconds>(
                              std::chrono::duration<double>(std::max(delay_seconds, 1e-3)));
  }

  /// Blocks until an event has been handled or `deadline` has passed.
  void process_events(Clock::time_point deadline) {
    const bool is_queued = !pool_.has_running_jobs();
    const double wait_start = clock_.read_seconds();
    io_.run_one_until(deadline);
    // Time in a launcher's queue, with no job running, does not count as running time.
    if (is_queued) clock_.exclude_seconds(clock_.read_seconds() - wait_start);
    // Also handle the events that are ready, so that their results share the next commit.
    for (int event_count = 1; event_count < study_->worker_count && io_.poll_one() > 0;)
      ++event_count;
  }

  /// Accepts the delayed results that are due, and applies `per_trial.time` and `budget.time`. The
  /// test job is exempt from both limits.
  void enforce_deadlines() {
    const double now = clock_.read_seconds();
    probes_.enforce_deadline(now);
    for (Worker& worker : pool_) {
      if (!worker.is_busy || worker.job.request.is_test) continue;
      if (worker.accept_seconds) {
        if (now >= *worker.accept_seconds && !is_signaled()) accept_result(worker);
      } else if (worker.status.is_probe && !probes_.is_needed_probe(worker)) {
        worker.slot->abort_job(RunState::interrupted, OutcomeCode::none, "");
      } else if (!resource_monitor_.enforce_time_limit(*worker.slot,
                                                       now - worker.run.start_seconds) &&
                 !worker.status.is_probe && scheduler_.should_preempt(worker.run, now)) {
        worker.slot->abort_job(RunState::interrupted, OutcomeCode::time_budget,
                               "the time budget is exhausted");
      }
    }
  }

  /// Applies `per_trial.memory`. The test job is exempt.
  void enforce_memory_limit() {
    std::vector<WorkerSlot*> slots;
    for (Worker& worker : pool_) {
      if (worker.is_busy && !worker.job.request.is_test) slots.push_back(worker.slot.get());
    }
    resource_monitor_.enforce_memory_limit(slots);
  }

  /// Inspects the processes of one busy worker per call, in rotation.
  void detect_signal_handlers() {
    for (int count = 0; count < study_->worker_count && !result_delay_.may_handle_signals();
         ++count) {
      inspected_worker_index_ = (inspected_worker_index_ + 1) % study_->worker_count;
      const Worker& worker = pool_.get_worker(inspected_worker_index_);
      if (!worker.is_busy) continue;
      if (reaper_.has_termination_handler(worker.slot->get_process_tag()))
        result_delay_.set_may_handle_signals();
      return;
    }
  }

  /// Whether the scheduler has to stay in its current phase.
  bool is_phase_active() const { return pool_.has_running_jobs() || failures_.needs_probes(); }

  /// Starts jobs on free workers. Yields at `deadline`, because starting a thousand processes takes
  /// seconds.
  void dispatch_jobs(Clock::time_point deadline) {
    if (should_stop() || (file_changes_.has_change() && !check_watched_files())) return;
    scheduler_.advance_phase(clock_.read_seconds(), is_phase_active());
    for (Worker& worker : pool_) {
      if (scheduler_.is_done() || should_stop() || is_blocked_by_caller()) return;
      if (!worker.is_free() || (!worker.slot->has_channel() && !check_watched_files())) continue;
      if (probes_.is_probing() && !probes_.can_run_probe(worker)) continue;
      if (!start_next_job(worker) || Clock::now() >= deadline) break;
    }
    check_probes();
    if (study_->program.launcher.is_local()) return;
    const long job_count =
        scheduler_.count_remaining_jobs(clock_.read_seconds()) + (failures_.needs_probes() ? 1 : 0);
    if (const auto error = pool_.resize_pool(job_count))
      fatal_error_ = "cannot start any worker: " + pool_.get_redactor().redact_text(*error);
  }

  /// Returns whether a new process may start, which requires that no watched file has changed.
  /// After a change, the study aborts as soon as no job is running.
  bool check_watched_files() {
    const std::optional<std::string> change = file_changes_.find_change();
    if (change && !pool_.has_running_jobs())
      fatal_error_ = *change + " while the study was running";
    return !change;
  }

  /// Returns false if no job can start now.
  bool start_next_job(Worker& worker) {
    std::optional<Job> job = probes_.get_next_job(clock_.read_seconds(), is_phase_active());
    if (!job) return false;
    const auto is_conflict = [&](const Worker& other) {
      return other.is_busy && share_result_file(*study_, other.job, *job);
    };
    if (std::ranges::any_of(pool_, is_conflict)) {
      probes_.requeue_job(std::move(*job));
      return false;
    }
    start_job(worker, std::move(*job), probes_.is_probing());
    return true;
  }

  /// Aborts the study if all probes have failed, once the running jobs have ended.
  void check_probes() {
    if (!probes_.has_failed() || fatal_error_) return;
    if (pool_.has_running_jobs()) {
      on_note("all probes failed; waiting for the running trials");
    } else {
      fatal_error_ = probes_.format_error(*store_);
    }
  }

  void start_job(Worker& worker, Job job, bool is_probe) {
    worker.is_busy = true;
    worker.job = std::move(job);
    const RunId id = worker.job.get_run_id();
    worker.run = {id, worker.job.request.seed, worker.index, clock_.read_seconds()};
    worker.status = {worker.index, id, worker.job.request.is_test, is_probe};
    worker.received_step_count = 0;
    if (worker.has_stored_run()) store_->start_run(worker.run);
    if (is_probe) {
      on_note("runs are failing repeatedly; probing whether the failures depend on the parameters");
      remove_probe_directory(worker.job);
    }
    try {
      worker.slot->start_job(worker.job);
    } catch (const std::runtime_error& error) {
      fatal_error_ = error.what();
    }
  }

  StepAction on_step(Worker& worker, const WorkerMessage& step) {
    worker.status.step = step.step;
    worker.status.step_count = step.total_steps;
    if (worker.status.is_probe) return StepAction::proceed;
    return scheduler_.record_step(worker.run, worker.received_step_count++, step,
                                  clock_.read_seconds());
  }

  Json on_request(Worker& worker, const WorkerMessage& message) {
    return worker.has_stored_run() ? scheduler_.handle_request(worker.job, message)
                                   : answer_without_search(worker.job, message);
  }

  void on_note(const std::string& text) {
    if (shown_notes_.insert(text).second) observer_->on_note(text);
  }

  void on_worker_note(const std::string& text) { on_note(pool_.get_redactor().redact_text(text)); }

  void on_job_end(Worker& worker, Outcome outcome, JobEndCause cause) {
    // The job may have ended because it received the signal too; shut_down() interrupts it.
    if (is_signaled()) return;
    if (cause == JobEndCause::fatal) {
      fatal_error_ = outcome.message;
      return;
    }
    Job& job = worker.job;
    const double now = clock_.read_seconds();
    const bool was_interrupted = outcome.state == RunState::interrupted;
    const bool is_past_deadline =
        was_interrupted && worker.has_stored_run() && scheduler_.should_preempt(worker.run, now);
    RetryDecision decision = retry_policy_.evaluate_attempt(job.retry_state, std::move(outcome),
                                                            cause, is_past_deadline);
    job.retry_state = decision.retry_state;
    worker.run.duration_seconds = now - worker.run.start_seconds;
    worker.run.outcome = std::move(decision.outcome);
    if (decision.should_retry) {
      requeue_job(worker, /*should_notify=*/cause != JobEndCause::worker_exited);
    } else if (job.request.is_test) {
      finish_test(worker);
    } else if (const double delay_seconds = compute_delay_seconds(worker, was_interrupted);
               delay_seconds > 0) {
      worker.accept_seconds = now + delay_seconds;
    } else {
      accept_result(worker);
    }
  }

  double compute_delay_seconds(const Worker& worker, bool was_interrupted) const {
    // The signal that used up the last of `per_trial.interruptions` may still reach the runner.
    if (was_interrupted && is_finished(worker.run.outcome.state)) return ResultDelay::kMaxSeconds;
    // The built-in trainer handles no signal.
    if (study_->backend->get_traits().has_builtin_metrics) return 0;
    return result_delay_.compute_seconds(worker.run, worker.status.step, worker.status.step_count);
  }

  void requeue_job(Worker& worker, bool should_notify) {
    end_run(worker, should_notify);
    if (worker.status.is_probe) {
      probes_.requeue_probe(worker);
    } else {
      scheduler_.requeue_job(worker.job);
    }
  }

  void finish_test(Worker& worker) {
    const Outcome& outcome = worker.run.outcome;
    if (outcome.state == RunState::complete) {
      scheduler_.finish_test(worker.job, outcome.metrics);
    } else {
      fatal_error_ = "the test of the selected trial failed: " + outcome.message;
    }
    worker.is_busy = false;
  }

  void accept_result(Worker& worker) {
    Run& run = worker.run;
    result_delay_.add_accepted_run(run, worker.status.step);
    const RunState state = run.outcome.state;
    if (worker.status.is_probe) {
      probes_.accept_probe(worker);
    } else if ((state == RunState::complete || state == RunState::pruned) &&
               !file_changes_.accept_result(clock_.read_seconds() - run.start_seconds)) {
      run.outcome = {.state = RunState::interrupted};
      scheduler_.requeue_job(worker.job);
    }
    end_run(worker);
  }

  /// Frees the worker, and stores `worker.run` if it is a trial or a repeat.
  void end_run(Worker& worker, bool should_notify = true) {
    worker.is_busy = false;
    worker.accept_seconds.reset();
    if (worker.status.is_probe) remove_probe_directory(worker.job);
    if (!worker.has_stored_run()) return;
    scheduler_.end_run(worker.run, clock_.read_seconds());
    commit_batcher_.add_run(worker.run, worker.job.get_params(), should_notify);
    failures_.add_run(worker.run);
  }

  void on_tick() {
    const bool is_heartbeat = Clock::now() >= next_heartbeat_;
    if (store_->has_uncommitted_writes() || is_heartbeat)
      commit_batcher_.try_commit(clock_.read_seconds());
    if (is_heartbeat) {
      reaper_.kill_orphans();
      file_changes_.poll_paths();
      next_heartbeat_ = Clock::now() + kHeartbeatInterval;
    }
    enforce_memory_limit();
    detect_signal_handlers();
    observer_->on_status(pool_.make_status(clock_.read_seconds()));
  }

  /// Waits for readers that block the commit, until a further signal arrives.
  void commit_final_results() {
    if (commit_batcher_.try_commit(clock_.read_seconds())) return;
    observer_->on_note("waiting for a reader to release the database lock");
    const int initial_signal_count = signals_.get_count();
    do {
      if (signals_.get_count() > initial_signal_count)
        throw std::runtime_error("the last trials were not stored: the database is locked");
      io_.run_for(kTickInterval);
    } while (!commit_batcher_.try_commit(clock_.read_seconds()));
  }

  void stop_worker(Worker& worker) {
    worker.slot->request_shutdown();
    if (worker.accept_seconds && !is_signaled()) accept_result(worker);
    if (!worker.is_busy) return;
    worker.run.duration_seconds = clock_.read_seconds() - worker.run.start_seconds;
    worker.run.outcome = {.state = RunState::interrupted};
    end_run(worker);
  }

  void shut_down() {
    const auto deadline = Clock::now() + kShutdownTimeout;
    for (Worker& worker : pool_) stop_worker(worker);
    // No probe has shown that these failures depend on the parameters.
    if (probes_.is_probing()) failures_.reopen_failures();
    const std::optional<StopReason>& stop_reason = scheduler_.get_stop_reason();
    // Without a stop reason, a study in which every trial failed can be resumed.
    if (scheduler_.is_done() && stop_reason &&
        (stop_reason->code == StopCode::time_budget || !has_only_failures(*store_)))
      store_->set_stop_reason(*stop_reason);
    file_changes_.finish_checks();
    commit_final_results();
    while (pool_.has_live_processes() && Clock::now() < deadline) io_.run_one_until(deadline);
    file_changes_.finish_checks();
    if (store_->has_uncommitted_writes()) commit_final_results();
  }

  const Study* study_;
  StudyStore* store_;
  RunnerObserver* observer_;
  RunningClock clock_;  // The study's running time, including that under earlier runners.
  Clock::time_point next_heartbeat_ = Clock::now() + kHeartbeatInterval;
  std::optional<std::string> fatal_error_;
  std::set<std::string> shown_notes_;  // Several workers may send the same note.

  FailureMonitor failures_;  // Changes the store, so it must precede `scheduler_`.
  Scheduler scheduler_;
  RetryPolicy retry_policy_;
  FileChangeDetector file_changes_;
  ResultDelay result_delay_;
  int inspected_worker_index_ = 0;

  // The order matters: `reaper_` must outlive `io_`, which must outlive `caller_` and `pool_`.
  ProcessReaper reaper_;
  ResourceMonitor resource_monitor_;
  TerminationSignals signals_;
  boost::asio::io_context io_{1};
  CallerConnection caller_;
  CommitBatcher commit_batcher_;
  WorkerPool pool_;
  ProbeDispatcher probes_{failures_, scheduler_, pool_};
};

}  // namespace

bool run_study(const Study& study, StudyStore& store, RunnerObserver& observer) {
  // Writing to a worker that has died must not kill the runner.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  return Runner(study, store, observer).run_event_loop();
}

}  // namespace lehr
