#include "studies/scheduler/scheduler.h"

#include "studies/backend/suggestions.h"
#include "studies/backend/trial_backend.h"

namespace lehr {
namespace {

Json drop_first_members(const Json& object, std::size_t count) {
  const auto& members = object.get_ref<const Json::object_t&>();
  return Json::object_t(members.begin() + static_cast<std::ptrdiff_t>(count), members.end());
}

// Later steps of a run still update its metrics, but are neither stored nor used for pruning.
constexpr int kMaxStoredSteps = 100'000;

}  // namespace

Scheduler::Scheduler(const Study& study, StudyStore& store)
    : study_(&study),
      store_(&store),
      search_(study, store),
      confirmation_(study, store),
      time_budget_(study),
      step_objective_(study) {
  time_budget_.update_deadlines(confirmation_, store.read_study().elapsed_seconds);
}

bool Scheduler::needs_first_model() {
  return study_->backend->get_traits().produces_model && store_->read_best_trials(1).empty();
}

bool Scheduler::can_start_trial(double now, bool has_running_jobs) const {
  return time_budget_.has_search_time(now) ||
         (study_->backend->get_traits().produces_model && search_.get_finished_count() == 0 &&
          !has_running_jobs);
}

void Scheduler::end_search() {
  stop_reason_ = search_.get_stop_reason().value_or(
      StopReason{StopCode::time_budget, "the time budget is exhausted"});
  search_.finish_search();
  queued_jobs_.clear();
  phase_ = Phase::confirmation;
}

void Scheduler::advance_phase(double now, bool has_running_jobs) {
  if (has_running_jobs) return;
  if (phase_ == Phase::search && (!can_start_trial(now, false) ||
                                  (queued_jobs_.empty() && search_.count_remaining_trials() == 0)))
    end_search();
  if (phase_ == Phase::confirmation) {
    const double remaining_seconds = time_budget_.get_remaining_repeat_seconds(now);
    if (remaining_seconds <= 0) queued_jobs_.clear();
    if (!queued_jobs_.empty()) return;
    std::optional<Job> job = confirmation_.get_next_repeat(remaining_seconds);
    if (!job) {
      phase_ = Phase::test;
      job = confirmation_.finalize_selection();
    }
    if (job) queued_jobs_.push_back(std::move(*job));
  }
  if (phase_ == Phase::test && queued_jobs_.empty()) phase_ = Phase::done;
}

std::optional<Job> Scheduler::get_next_job(double now, bool has_running_jobs) {
  if (phase_ == Phase::search && queued_jobs_.empty()) {
    auto job = can_start_trial(now, has_running_jobs)
                   ? search_.get_next_job(time_budget_.get_budget_status(now))
                   : std::nullopt;
    if (job || has_running_jobs) return job;
    end_search();
    advance_phase(now, false);
  }
  if (!queued_jobs_.empty()) {
    Job job = std::move(queued_jobs_.front());
    queued_jobs_.pop_front();
    return job;
  }
  if (phase_ == Phase::confirmation)
    return confirmation_.get_next_repeat(time_budget_.get_remaining_repeat_seconds(now));
  return std::nullopt;
}

void Scheduler::requeue_job(Job job) {
  if (job.is_trial()) search_.restart_trial(job.request.trial);
  if (job.suggested) job.suggested.emplace();
  queued_jobs_.push_back(std::move(job));
}

long Scheduler::count_remaining_jobs(double now) const {
  long job_count = std::ssize(queued_jobs_);
  if (phase_ == Phase::search && can_start_trial(now, false))
    job_count += search_.count_remaining_trials();
  if (phase_ <= Phase::confirmation) job_count += confirmation_.count_remaining_jobs();
  return job_count;
}

int Scheduler::add_finished_trial(Trial trial, const std::vector<Step>& steps,
                                  std::optional<double> start_time) {
  if (phase_ != Phase::search) throw InputError("cannot add a trial, because the search has ended");
  return search_.add_finished_trial(std::move(trial), steps, start_time);
}

Json Scheduler::handle_request(Job& job, const WorkerMessage& message) {
  if (message.kind == WorkerMessage::Kind::update) {
    if (!message.user_attrs.is_null())
      store_->merge_user_attrs(job.get_run_id(), message.user_attrs);
    if (message.should_stop_study) search_.request_stop();
    return {};
  }
  if (!job.is_trial() || !job.suggested) return answer_without_search(job, message);
  const int trial_number = job.request.trial;
  const std::size_t known_count = job.suggested->values.size();
  Json reply = answer_suggestions(job, message.distributions,
                                  [&](const std::string& name, const Json& distribution) {
                                    return search_.suggest_value(trial_number, name, distribution);
                                  });
  const Json values = drop_first_members(job.suggested->values, known_count);
  const Json distributions = drop_first_members(job.suggested->distributions, known_count);
  if (known_count == 0) {
    store_->set_params(trial_number, values, distributions);
  } else {
    store_->append_params(trial_number, values, distributions);
  }
  return reply;
}

void Scheduler::start_steps(RunId id, std::int64_t first_step) {
  std::vector<Step> steps;
  if (store_->truncate_steps(id, first_step)) steps = store_->read_steps(id);
  if (!steps.empty())
    kept_steps_[id] = {static_cast<int>(steps.size()), steps.back().elapsed_seconds};
  if (id.repeat == 0) search_.start_curve(id.trial, steps, first_step);
}

StepAction Scheduler::record_step(const Run& run, int step_index, const WorkerMessage& step,
                                  double now) {
  if (step_index == 0) start_steps(run.id, step.step);
  const auto entry = kept_steps_.find(run.id);
  const KeptSteps kept = entry == kept_steps_.end() ? KeptSteps() : entry->second;
  if (kept.count + step_index >= kMaxStoredSteps) return StepAction::proceed;
  const std::optional<double> value = step_objective_.extract_value(step.metrics);
  store_->add_step(
      run.id, kept.count + step_index,
      {step.step, value, step.metrics, kept.elapsed_seconds + now - run.start_seconds});
  if (run.id.repeat > 0) return StepAction::proceed;
  const StepAction action = value ? search_.record_step(run.id.trial, step) : StepAction::proceed;
  if (action != StepAction::proceed) return action;
  const bool should_truncate = time_budget_.is_past_deadline(run, now) &&
                               step.step < step.total_steps && needs_first_model();
  return should_truncate ? StepAction::stop_and_keep : StepAction::proceed;
}

bool Scheduler::should_preempt(const Run& run, double now) {
  return time_budget_.is_past_deadline(run, now) && !needs_first_model();
}

void Scheduler::end_run(Run& run, double now) {
  if (run.id.repeat == 0 && is_finished(run.outcome.state)) {
    search_.finish_trial(run);
  } else {
    store_->end_run(run);
  }
  kept_steps_.erase(run.id);
  if (phase_ == Phase::search) time_budget_.update_deadlines(confirmation_, now);
}

}  // namespace lehr
