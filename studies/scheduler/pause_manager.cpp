#include "studies/scheduler/pause_manager.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "studies/backend/trial_backend.h"
#include "studies/protocol/protocol.h"

namespace lehr {

PauseManager::PauseManager(const Study& study, StudyStore& store, const Pruner* pruner)
    : study_(&study), store_(&store), pruner_(pruner) {
  for (const PauseRecord& pause : store.read_pauses()) {
    pauses_[pause.trial] = pause;
    if (pause.resumption)
      resumption_count_ = std::max(resumption_count_, pause.resumption->index + 1);
  }
}

bool PauseManager::can_pause(int trial_number) const {
  return pruner_ != nullptr && study_->pruning.max_paused_count > 0 &&
         study_->backend->is_persistent() && !pauses_.contains(trial_number);
}

const PauseRecord* PauseManager::find_pause(int trial_number) const {
  const auto entry = pauses_.find(trial_number);
  return entry == pauses_.end() ? nullptr : &entry->second;
}

const Resumption* PauseManager::find_resumption(int trial_number) const {
  const PauseRecord* pause = find_pause(trial_number);
  return pause != nullptr && pause->resumption ? &*pause->resumption : nullptr;
}

void PauseManager::add_pause(const PauseRecord& pause) {
  pauses_[pause.trial] = pause;
  store_->add_pause(pause);
}

void PauseManager::add_candidate(Proposal proposal, LearningCurve curve) {
  const std::optional<double> progress = pauses_.at(proposal.number).progress;
  candidates_.add_trial({std::move(proposal), std::move(curve), progress});
}

void PauseManager::prune_excess_candidates(std::optional<double> best_loss) {
  limit_candidates(study_->pruning.is_enabled ? study_->pruning.max_paused_count : 0,
                   best_loss.value_or(0));
}

void PauseManager::prune_all_candidates() { limit_candidates(0, 0); }

void PauseManager::limit_candidates(int max_count, double best_loss) {
  if (candidates_.get_count() <= max_count) return;
  const auto ranking = candidates_.rank_trials(*pruner_, best_loss);
  for (const PausedTrials::RankedTrial& trial : ranking | std::views::drop(max_count)) {
    candidates_.remove_trial(trial.number);
    prune_trial(trial.number);
  }
}

std::optional<PausedTrial> PauseManager::resume_candidate(double best_loss, int proposal_count,
                                                          bool is_search_ending) {
  if (candidates_.get_count() == 0) return std::nullopt;
  const auto [trial_number, probability] = candidates_.rank_trials(*pruner_, best_loss).front();
  if (probability < (is_search_ending ? study_->pruning.risk : pruner_->get_pause_probability()))
    return std::nullopt;
  const Resumption resumption{resumption_count_++, proposal_count,
                              static_cast<int>(pruner_->get_curve_count()),
                              to_loss(study_->get_primary_objective().goal, best_loss)};
  pauses_.at(trial_number).resumption = resumption;
  store_->reopen_paused_run(trial_number, resumption);
  return candidates_.remove_trial(trial_number);
}

void PauseManager::prune_trial(int trial_number) {
  store_->prune_paused_run(trial_number);
  delete_checkpoint(trial_number);
}

// The deletion precedes the commit. If the runner is killed in between, the trial is either pruned
// again or trained from its first step.
void PauseManager::delete_checkpoint(int trial_number) const {
  const fs::path run_directory = get_run_directory(store_->get_directory(), {trial_number});
  std::error_code ignored;
  fs::remove_all(get_pause_path(run_directory), ignored);
  fs::remove(run_directory, ignored);  // Succeeds only if it is empty.
}

}  // namespace lehr
