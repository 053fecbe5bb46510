// The methods of SearchPhase that resume paused trials.
#include <algorithm>
#include <utility>

#include "studies/scheduler/search_phase.h"

namespace lehr {

void SearchPhase::replay_pause(int trial_number) {
  const Goal goal = study_->get_primary_objective().goal;
  const PauseRecord& pause = *pauses_.find_pause(trial_number);
  const Resumption& resumption = *pauses_.find_resumption(trial_number);
  const TrialResult result{.losses = {to_loss(goal, pause.forecast)},
                           .seconds = pause.duration_seconds,
                           .is_forecast = true};
  Proposal proposal = search_->get_proposal(trial_number);
  stop_criteria_.add_result(result);
  search_->tell(trial_number, result, {}, 0);
  proposal.prune_threshold = to_loss(goal, resumption.prune_threshold);
  search_->reopen_trial(std::move(proposal));
  pending_trials_.at(trial_number).known_curve_count = resumption.known_curve_count;
}

bool SearchPhase::can_resume_trials() const {
  const auto is_paused = [](const auto& entry) { return entry.second.is_paused; };
  return !is_stop_requested_ && !stop_criteria_.get_stop_reason() &&
         (pauses_.get_candidate_count() > 0 || std::ranges::any_of(pending_trials_, is_paused));
}

std::optional<Job> SearchPhase::resume_trial(bool is_search_ending) {
  if (!best_loss_) return std::nullopt;
  std::optional<PausedTrial> trial =
      pauses_.resume_candidate(*best_loss_, proposed_count_, is_search_ending);
  if (!trial) return std::nullopt;
  const int trial_number = trial->proposal.number;
  const Json params = study_->space.decode_point(trial->proposal.point);
  --finished_count_;
  PendingTrial& pending = pending_trials_[trial_number];
  pending.known_curve_count = pauses_.find_resumption(trial_number)->known_curve_count;
  pending.curve = std::move(trial->curve);
  job_order_[get_job_order(trial_number)] = trial_number;
  trial->proposal.prune_threshold = best_loss_;
  search_->reopen_trial(std::move(trial->proposal));
  return make_trial_job(trial_number, params);
}

std::optional<Job> SearchPhase::resume_final_trial() {
  while (can_resume_trials()) {
    if (result_lag_ == 0 || std::ssize(job_order_) < result_lag_) {
      if (auto job = resume_trial(/*is_search_ending=*/true)) return job;
    }
    if (job_order_.empty() || !tell_oldest_result()) break;
  }
  return std::nullopt;
}

}  // namespace lehr
