// Runs an optimizer on an in-process objective function, with the same calls as the study runner.
#pragma once

#include <deque>
#include <functional>
#include <span>

#include "optimizer/optimizer.h"
#include "tests/test_utils.h"

namespace lehr {

using Kind = OptimizerOptions::Kind;
using ObjectiveFunction = std::function<TrialResult(const Point&)>;

struct EvaluatedTrial {
  Proposal proposal;
  TrialResult result;
  std::optional<bool> accepted;
};

/// Runs up to `trial_count` trials, keeping `worker_count` of them pending. Returns them in order.
inline std::vector<EvaluatedTrial> run_optimizer(Optimizer& optimizer,
                                                 const ObjectiveFunction& objective,
                                                 int trial_count, std::size_t worker_count = 1) {
  std::vector<EvaluatedTrial> history;
  std::deque<Proposal> pending;
  for (int number = 0; number < trial_count || !pending.empty(); ++number) {
    const auto proposal =
        number < trial_count ? optimizer.ask(number, {(number + 1.0) / trial_count}) : std::nullopt;
    if (proposal) optimizer.mark_pending(pending.emplace_back(*proposal));
    if (!proposal) trial_count = 0;
    if (pending.empty() || (proposal && pending.size() < worker_count)) continue;
    const TrialResult result = objective(pending.front().point);
    history.push_back({pending.front(), result, optimizer.tell(pending.front(), result)});
    pending.pop_front();
  }
  return history;
}

/// Replays the first `replay_count` trials of a single-worker `history` into a new `optimizer`, as
/// resuming a study does. Expects the same acceptance decisions and the same next proposal.
inline void expect_same_after_replay(Optimizer& optimizer, std::span<const EvaluatedTrial> history,
                                     std::size_t replay_count) {
  for (const EvaluatedTrial& trial : history.first(replay_count))
    optimizer.mark_pending(trial.proposal);
  for (const EvaluatedTrial& trial : history.first(replay_count))
    EXPECT_EQ(optimizer.tell(trial.proposal, trial.result), trial.accepted);
  const double spent_fraction =
      static_cast<double>(replay_count + 1) / static_cast<double>(history.size());
  const Proposal next =
      get_or_throw(optimizer.ask(static_cast<int>(replay_count), {spent_fraction}));
  const Proposal& expected = history[replay_count].proposal;
  EXPECT_EQ(
      std::tie(next.point, next.parent, next.temperature, next.prune_threshold),
      std::tie(expected.point, expected.parent, expected.temperature, expected.prune_threshold));
}

}  // namespace lehr
