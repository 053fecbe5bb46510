#include "studies/scheduler/search_phase.h"

#include <algorithm>
#include <climits>
#include <set>
#include <utility>

#include "optimizer/ranking.h"
#include "studies/backend/outcome.h"
#include "studies/backend/trial_backend.h"

namespace lehr {
namespace {

int get_result_lag(const Study& study) {
  if (study.optimizer.kind == OptimizerOptions::Kind::classic) return 1;
  return study.is_reproducible ? study.worker_count : 0;
}

/// Returns std::nullopt unless the program reports its total number of steps.
std::optional<double> compute_progress_fraction(const WorkerMessage& step, bool is_zero_based) {
  const std::int64_t step_count = step.step + (is_zero_based ? 1 : 0);
  if (step.total_steps <= 0 || step_count <= 0) return std::nullopt;
  return static_cast<double>(step_count) / static_cast<double>(step.total_steps);
}

TrialResult make_trial_result(const Study& study, const Run& run) {
  const Outcome& outcome = run.outcome;
  TrialResult result{.seconds = run.duration_seconds,
                     .is_forecast = outcome.state == RunState::pruned};
  if (outcome.forecast)
    result.losses = {to_loss(study.get_primary_objective().goal, *outcome.forecast)};
  if (outcome.state != RunState::complete) return result;
  result.losses = compute_losses(outcome.metrics, study.objectives);
  for (const MetricLimit& limit : study.limits)
    result.limit_violations.push_back(limit.compute_violation(outcome.metrics).value_or(0));
  if (const std::optional<double> violation = compute_constraint_violation(outcome.metrics))
    result.limit_violations.push_back(*violation);
  return result;
}

}  // namespace

SearchPhase::SearchPhase(const Study& study, StudyStore& store)
    : study_(&study),
      store_(&store),
      search_(make_search_adapter(study, store)),
      pauses_(study, store, search_->get_pruner()),
      stop_criteria_(study.stop, study.get_primary_objective().goal),
      result_lag_(get_result_lag(study)),
      end_trial_number_(study.budget.max_trials.value_or(INT_MAX / 2)) {
  for (const Trial& trial : store.read_trials()) restore_trial(trial);
  std::set<int> replayed_pauses;
  for (const int trial_number : store.read_tell_order()) {
    if (!pending_trials_.contains(trial_number)) continue;
    if (pauses_.find_resumption(trial_number) != nullptr &&
        replayed_pauses.insert(trial_number).second) {
      replay_pause(trial_number);
    } else {
      tell_optimizer(trial_number);
    }
  }
  pauses_.prune_excess_candidates(best_loss_);
  search_->end_replay();
  if (result_lag_ == 0) flush_results();
}

void SearchPhase::restore_trial(const Trial& trial) {
  const int trial_number = trial.get_number();
  const RunState state = trial.run.outcome.state;
  const Goal goal = study_->get_primary_objective().goal;
  ++proposed_count_;
  finished_count_ += is_finished(state) ? 1 : 0;
  if (trial.exclusion) {
    // An unfinished excluded trial never runs, so it does not count against the budget.
    end_trial_number_ += is_finished(state) ? 0 : 1;
    if (pauses_.find_pause(trial_number) != nullptr) pauses_.prune_trial(trial_number);
    return;
  }
  PendingTrial& pending = pending_trials_[trial_number];
  pending.known_curve_count = trial.known_curve_count;
  job_order_[get_job_order(trial_number)] = trial_number;
  search_->restore_trial(trial);
  if (is_finished(state)) {
    set_result(pending, trial.run);
  } else if (trial_number < end_trial_number_) {
    pending.params = study_->is_dynamic ? Json::object() : trial.params;
    interrupted_trials_.push_back(trial_number);
  }
  if (state != RunState::complete && is_finished(state) && !pending.is_paused) return;
  for (const double value : store_->read_learning_curve(trial_number))
    pending.curve.add_loss(to_loss(goal, value));
}

SearchPhase::JobOrder SearchPhase::get_job_order(int trial_number) const {
  if (const Resumption* resumption = pauses_.find_resumption(trial_number))
    return {resumption->proposal_count, resumption->index};
  return {trial_number, INT_MAX};
}

Job SearchPhase::make_trial_job(int trial_number, const Json& params) const {
  Job job = make_job(*study_, store_->get_directory(), {trial_number}, params);
  if (const PauseRecord* pause = pauses_.find_pause(trial_number))
    job.request.resume_step = pause->step;
  return job;
}

std::optional<Job> SearchPhase::get_next_job(const BudgetStatus& time_status) {
  if (!interrupted_trials_.empty()) {
    const int trial_number = interrupted_trials_.front();
    interrupted_trials_.pop_front();
    return make_trial_job(trial_number, pending_trials_.at(trial_number).params);
  }
  if (proposed_count_ >= end_trial_number_ || is_space_exhausted_) return resume_final_trial();
  while (result_lag_ > 0 && std::ssize(job_order_) >= result_lag_ && !get_stop_reason()) {
    if (!tell_oldest_result()) return std::nullopt;
  }
  while (!get_stop_reason()) {
    if (auto job = resume_trial(/*is_search_ending=*/false)) return job;
    if (auto job = propose_trial(time_status)) return job;
    if (is_space_exhausted_) return resume_final_trial();
    // In a dynamic space, only the results of the pending trials show whether a point remains.
    if (!tell_oldest_result()) break;
  }
  return std::nullopt;
}

long SearchPhase::count_remaining_trials() const {
  const long paused_count = can_resume_trials() ? std::max(pauses_.get_candidate_count(), 1) : 0;
  return std::ssize(interrupted_trials_) + paused_count +
         (get_stop_reason() ? 0 : std::max(0, end_trial_number_ - proposed_count_));
}

std::optional<StopReason> SearchPhase::get_stop_reason() const {
  if (is_space_exhausted_)
    return StopReason{StopCode::space_exhausted, "the search space is exhausted"};
  if (finished_count_ >= study_->budget.max_trials.value_or(INT_MAX))
    return StopReason{StopCode::trial_budget, "the trial budget is exhausted"};
  if (is_stop_requested_) return StopReason{StopCode::stop_requested, "a trial requested the stop"};
  return stop_criteria_.get_stop_reason();
}

std::optional<Job> SearchPhase::propose_trial(const BudgetStatus& time_status) {
  BudgetStatus budget_status = time_status;
  if (const std::optional<int> max_trials = study_->budget.max_trials) {
    // The optimizer follows whichever budget is further spent; a reproducible study ignores time.
    const double spent_fraction = (proposed_count_ + 1.0) / *max_trials;
    if (study_->is_reproducible || spent_fraction >= time_status.spent_fraction)
      budget_status = {spent_fraction};
  }
  std::optional<Trial> trial = search_->propose_trial(proposed_count_, budget_status);
  if (!trial) {
    is_space_exhausted_ = pending_trials_.empty() || search_->is_exhausted();
    return std::nullopt;
  }
  store_->add_proposal(*trial);
  job_order_[get_job_order(proposed_count_)] = proposed_count_;
  pending_trials_[proposed_count_++].known_curve_count = trial->known_curve_count;
  return make_job(*study_, store_->get_directory(), trial->run.id, trial->params);
}

int SearchPhase::add_finished_trial(Trial trial, const std::vector<Step>& steps,
                                    std::optional<double> start_time) {
  search_->check_trial(trial);
  Run& run = trial.run;
  run.id = {proposed_count_};
  run.seed = make_job(*study_, store_->get_directory(), run.id, trial.params).request.seed;
  store_->add_proposal(trial);
  store_->start_run(run, start_time);
  for (int i = 0; i < std::ssize(steps); ++i) store_->add_step(run.id, i, steps[i]);
  if (!run.user_attrs.is_null()) store_->merge_user_attrs(run.id, run.user_attrs);
  store_->end_run(run);
  restore_trial(trial);
  if (result_lag_ == 0) tell_and_store(run.id.trial);
  return run.id.trial;
}

Json SearchPhase::suggest_value(int trial_number, const std::string& name,
                                const Json& distribution) {
  pending_trials_.at(trial_number).has_suggestions = true;
  return search_->suggest_value(trial_number, name, distribution);
}

void SearchPhase::start_curve(int trial_number, const std::vector<Step>& kept_steps,
                              std::int64_t first_step) {
  PendingTrial& pending = pending_trials_.at(trial_number);
  pending.is_zero_based = (kept_steps.empty() ? first_step : kept_steps.front().step) == 0;
  pending.curve = {};
  for (const Step& step : kept_steps) {
    if (step.value)
      pending.curve.add_loss(to_loss(study_->get_primary_objective().goal, *step.value));
  }
}

StepAction SearchPhase::record_step(int trial_number, const WorkerMessage& step) {
  PendingTrial& pending = pending_trials_.at(trial_number);
  const std::optional<double> loss = study_->get_primary_objective().extract_loss(step.metrics);
  // A trial that ignores the advice to stop may still improve, or complete.
  const bool is_final = pending.early_stop && (pending.early_stop->is_pause || !step.is_advisory);
  pending.reports_checkpoints |= step.has_checkpoint;
  if (loss && !is_final) {
    pending.curve.add_loss(*loss);
    // A resumed trial may repeat its earlier steps.
    const PauseRecord* pause = pauses_.find_pause(trial_number);
    if (!study_->pruning.is_enabled || (pause != nullptr && step.step <= pause->step))
      return StepAction::proceed;
    const std::optional<double> progress = compute_progress_fraction(step, pending.is_zero_based);
    pending.early_stop = search_->decide_stop(
        trial_number, pending.curve, progress, pending.known_curve_count,
        step.has_checkpoint && step.step > 0 && pauses_.can_pause(trial_number));
    pending.pause = {trial_number, step.step, progress};
  }
  if (!pending.early_stop) return StepAction::proceed;
  return pending.early_stop->is_pause ? StepAction::pause : StepAction::stop;
}

void SearchPhase::restart_trial(int trial_number) {
  PendingTrial& pending = pending_trials_.at(trial_number);
  pending.early_stop.reset();
  pending.has_suggestions = false;
  search_->restart_trial(trial_number);
}

void SearchPhase::set_result(PendingTrial& pending, const Run& run) const {
  pending.result = make_trial_result(*study_, run);
  pending.is_paused = run.outcome.code == OutcomeCode::paused;
  pending.loss_penalty = study_->backend->compute_loss_penalty(*study_, run.outcome);
}

void SearchPhase::finish_trial(Run& run) {
  PendingTrial& pending = pending_trials_.at(run.id.trial);
  if (run.outcome.state == RunState::pruned && pending.early_stop) {
    run.outcome.forecast =
        to_loss(study_->get_primary_objective().goal, pending.early_stop->forecast_loss);
  }
  if (run.outcome.code == OutcomeCode::paused) {
    pending.pause.forecast = run.outcome.forecast.value_or(0);
    pending.pause.duration_seconds = run.duration_seconds;
    pauses_.add_pause(pending.pause);
  } else if (const PauseRecord* pause = pauses_.find_pause(run.id.trial)) {
    run.start_seconds -= pause->duration_seconds;
    run.duration_seconds += pause->duration_seconds;
    pauses_.delete_checkpoint(run.id.trial);
  } else if (pending.reports_checkpoints) {
    // An attempt may have failed or been interrupted while it was pausing.
    pauses_.delete_checkpoint(run.id.trial);
  }
  store_->end_run(run);
  // The stored parameters may be those of an earlier attempt.
  if (study_->is_dynamic && !pending.has_suggestions)
    store_->set_params(run.id.trial, Json::object(), Json::object());
  set_result(pending, run);
  ++finished_count_;
  if (result_lag_ == 0) tell_and_store(run.id.trial);
}

void SearchPhase::flush_results() {
  for (auto next = job_order_.begin(); next != job_order_.end();) {
    const int trial_number = (next++)->second;
    if (pending_trials_.at(trial_number).result) tell_and_store(trial_number);
  }
}

void SearchPhase::finish_search() {
  flush_results();
  pauses_.prune_all_candidates();
}

bool SearchPhase::tell_oldest_result() {
  const int trial_number = job_order_.begin()->second;
  if (!pending_trials_.at(trial_number).result) return false;
  tell_and_store(trial_number);
  return true;
}

std::optional<bool> SearchPhase::tell_optimizer(int trial_number) {
  const PendingTrial pending = std::move(pending_trials_.at(trial_number));
  pending_trials_.erase(trial_number);
  job_order_.erase(get_job_order(trial_number));
  const TrialResult result = pending.result.value_or(TrialResult());
  const bool is_best = is_feasible(result) && (!best_loss_ || result.losses[0] < *best_loss_);
  if (is_best) best_loss_ = result.losses[0];
  // A resumed trial was counted when it was paused.
  if (is_best || pauses_.find_resumption(trial_number) == nullptr)
    stop_criteria_.add_result(result);
  if (pending.is_paused) pauses_.add_candidate(search_->get_proposal(trial_number), pending.curve);
  return search_->tell(trial_number, result, pending.curve, pending.loss_penalty);
}

void SearchPhase::tell_and_store(int trial_number) {
  store_->add_acceptance(trial_number, tell_optimizer(trial_number));
  pauses_.prune_excess_candidates(best_loss_);
}

}  // namespace lehr
