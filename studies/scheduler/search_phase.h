// SearchPhase: the first phase of a study. Connects the optimizer and the pruner to the store.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <utility>

#include "studies/backend/job.h"
#include "studies/scheduler/pause_manager.h"
#include "studies/scheduler/search_adapter.h"
#include "studies/scheduler/stop_criteria.h"
#include "studies/store/study_store.h"

namespace lehr {

/// The constructor replays the stored trials, so new and resumed studies share one code path.
///
/// By default, each result is passed to the optimizer when it arrives. In a reproducible study with
/// W workers, results are delayed so that job n, which is a new or a resumed trial, is selected and
/// pruned using exactly the results of jobs 0 to n - W.
class SearchPhase {
 public:
  /// `study` and `store` must outlive this object.
  SearchPhase(const Study& study, StudyStore& store);

  /// Returns a trial that an earlier runner left unfinished, a promising paused trial, or else a
  /// new one; std::nullopt if none can start now. `time_status` describes the time budget only.
  std::optional<Job> get_next_job(const BudgetStatus& time_status);

  /// See Scheduler::add_finished_trial().
  int add_finished_trial(Trial trial, const std::vector<Step>& steps,
                         std::optional<double> start_time);

  /// Returns the value of a parameter for a running trial of a dynamic study. Throws InputError.
  Json suggest_value(int trial_number, const std::string& name, const Json& distribution);

  /// Call before the first step of each attempt, whose number is `first_step`. The learning curve
  /// then consists of `kept_steps`, which are those of earlier attempts.
  void start_curve(int trial_number, const std::vector<Step>& kept_steps, std::int64_t first_step);
  /// Adds a step to the learning curve of a running trial, and returns whether to continue, prune
  /// or pause it.
  StepAction record_step(int trial_number, const WorkerMessage& step);

  /// Clears the pruning decision and the suggested parameters of a trial that will be retried.
  void restart_trial(int trial_number);

  /// Stores the result of a finished trial. Sets `run.outcome.forecast` if lehr pruned it. If it
  /// was paused before, adds the earlier running time to `run`.
  void finish_trial(Run& run);

  /// Passes all delayed results to the optimizer, and prunes the paused trials.
  void finish_search();

  /// Prevents further proposals, until the study is resumed.
  void request_stop() { is_stop_requested_ = true; }

  int get_finished_count() const { return finished_count_; }
  /// Returns an upper bound on the number of trials still to start.
  long count_remaining_trials() const;
  /// Returns why no new trial may start, or std::nullopt if one may. Ignores the time budget.
  std::optional<StopReason> get_stop_reason() const;

 private:
  /// Sorts jobs by their start: the number of earlier proposals, then the resumption index.
  using JobOrder = std::pair<int, int>;

  /// A proposed trial whose result has not been passed to the optimizer.
  struct PendingTrial {
    Json params;                        // Only for a trial that an earlier runner left unfinished.
    std::size_t known_curve_count = 0;  // The pruner's curve count at the time of the proposal.
    LearningCurve curve;
    bool is_zero_based = false;           // Whether its steps are numbered from 0.
    bool has_suggestions = false;         // Whether the current attempt has requested a parameter.
    std::optional<EarlyStop> early_stop;  // Set when the pruner stops the trial.
    PauseRecord pause;                    // Valid if `early_stop` is a pause.
    bool reports_checkpoints = false;
    bool is_paused = false;  // Whether `result` is that of a paused run.
    std::optional<TrialResult> result;
    double loss_penalty = 0;  // See TrialBackend::compute_loss_penalty().
  };

  void restore_trial(const Trial& trial);
  /// Repeats the report of the forecast of a trial that was paused and then resumed.
  void replay_pause(int trial_number);
  JobOrder get_job_order(int trial_number) const;
  Job make_trial_job(int trial_number, const Json& params) const;
  /// Passes the oldest delayed result to the optimizer. Returns false if its job has not ended.
  bool tell_oldest_result();
  void flush_results();
  bool can_resume_trials() const;
  std::optional<Job> resume_trial(bool is_search_ending);
  /// Returns a paused trial, once no new trial can start.
  std::optional<Job> resume_final_trial();
  std::optional<Job> propose_trial(const BudgetStatus& time_status);
  void set_result(PendingTrial& pending, const Run& run) const;
  /// Returns whether the optimizer's chain accepted the trial; std::nullopt if it has no chain.
  std::optional<bool> tell_optimizer(int trial_number);
  void tell_and_store(int trial_number);

  const Study* study_;
  StudyStore* store_;
  std::unique_ptr<SearchAdapter> search_;
  PauseManager pauses_;
  StopCriteria stop_criteria_;
  int result_lag_;        // W above; 0 if results are not delayed.
  int end_trial_number_;  // The first trial number beyond `budget.trials`.
  std::map<int, PendingTrial> pending_trials_;
  std::map<JobOrder, int> job_order_;  // The numbers of `pending_trials_`.
  std::optional<double> best_loss_;    // Of the feasible results that the optimizer has received.
  std::deque<int> interrupted_trials_;
  int proposed_count_ = 0;
  int finished_count_ = 0;
  bool is_space_exhausted_ = false;
  bool is_stop_requested_ = false;
};

}  // namespace lehr
