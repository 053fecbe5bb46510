#include "optimizer/paused_trials.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace lehr {

void PausedTrials::add_trial(PausedTrial trial) {
  const int trial_number = trial.proposal.number;
  entries_[trial_number] = {std::move(trial)};
}

PausedTrial PausedTrials::remove_trial(int trial_number) {
  PausedTrial trial = std::move(entries_.at(trial_number).trial);
  entries_.erase(trial_number);
  return trial;
}

std::vector<PausedTrials::RankedTrial> PausedTrials::rank_trials(const Pruner& pruner,
                                                                 double best_loss) {
  const std::size_t curve_count = pruner.get_curve_count();
  std::vector<RankedTrial> ranking;
  for (auto& [number, entry] : entries_) {
    if (std::exchange(entry.curve_count, curve_count) != curve_count) {
      entry.forecast = pruner.forecast_loss(entry.trial.proposal.point, entry.trial.curve,
                                            entry.trial.reported_progress, curve_count);
    }
    ranking.push_back(
        {number, entry.forecast ? entry.forecast->compute_probability_below(best_loss) : 0});
  }
  std::ranges::stable_sort(ranking, std::greater(), &RankedTrial::probability);
  return ranking;
}

}  // namespace lehr
