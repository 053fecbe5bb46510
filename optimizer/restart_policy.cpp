#include "optimizer/restart_policy.h"

#include <algorithm>
#include <cmath>

#include "optimizer/ranking.h"

namespace lehr {
namespace {

// A chain is stagnant after more trials without improvement than this linear function of its
// dimension.
constexpr std::size_t kBaseStagnantTrials = 40;
constexpr std::size_t kStagnantTrialsPerAxis = 4;
// An improvement must exceed this fraction of the new loss's distance from the median trial's.
constexpr double kMinRelativeImprovement = 0.01;

/// Returns whether no trial in the history weakly dominates `result` after each of its losses is
/// increased by kMinRelativeImprovement of its distance from the median trial's loss.
bool is_significant_improvement(const TrialResult& result, const TrialHistory& history) {
  if (!result.is_complete()) return false;
  const auto trials = history.get_trials();
  if (trials.empty()) return true;
  TrialResult penalized = result;
  const TrialResult& median = trials[history.get_indices_by_rank()[trials.size() / 2]].result;
  for (std::size_t i = 0; i < median.losses.size(); ++i) {
    penalized.losses[i] += kMinRelativeImprovement * std::abs(median.losses[i] - result.losses[i]);
  }
  return std::ranges::none_of(
      trials, [&](const Observation& trial) { return weakly_dominates(trial.result, penalized); });
}

}  // namespace

RestartPolicy::RestartPolicy(const Space& space)
    : max_stagnant_trials_(kBaseStagnantTrials + kStagnantTrialsPerAxis * space.get_axes().size()) {
}

void RestartPolicy::record_result(const TrialResult& result, const TrialHistory& history) {
  stagnant_trial_count_ =
      is_significant_improvement(result, history) ? 0 : stagnant_trial_count_ + 1;
}

}  // namespace lehr
