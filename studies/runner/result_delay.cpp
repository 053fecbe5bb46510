#include "studies/runner/result_delay.h"

#include <algorithm>
#include <cmath>

namespace lehr {
namespace {

constexpr double kDelayPerRunSecond = 0.01;
// Shorter runs share one duration bucket, and have no proportional delay.
constexpr double kShortRunSeconds = 0.1;
constexpr double kDurationBucketRatio = 1.5;

std::pair<RunState, int> get_duration_bucket(const Run& run) {
  const double ratio = std::max(1.0, run.duration_seconds / kShortRunSeconds);
  return {run.outcome.state,
          static_cast<int>(std::ceil(std::log(ratio) / std::log(kDurationBucketRatio)))};
}

}  // namespace

double ResultDelay::compute_seconds(const Run& run, std::int64_t step,
                                    std::int64_t total_steps) const {
  const Outcome& outcome = run.outcome;
  if (outcome.code == OutcomeCode::timeout || outcome.code == OutcomeCode::memory_limit ||
      !is_finished(outcome.state) || outcome.state == RunState::pruned)
    return 0;
  const bool has_few_steps =
      outcome.state == RunState::complete && step < min_complete_step_.value_or(total_steps);
  if (may_handle_signals_ &&
      (has_few_steps || !duration_buckets_.contains(get_duration_bucket(run))))
    return kMaxSeconds;
  // Any Python program may handle SIGINT, so a lack of steps counts without a known handler too.
  if (has_few_steps) return std::min(kMaxSeconds, run.duration_seconds);
  if (run.duration_seconds < kShortRunSeconds) return 0;
  return std::min(kMaxSeconds, kDelayPerRunSecond * run.duration_seconds);
}

void ResultDelay::add_accepted_run(const Run& run, std::int64_t step) {
  duration_buckets_.insert(get_duration_bucket(run));
  if (run.outcome.state == RunState::complete)
    min_complete_step_ = std::min(step, min_complete_step_.value_or(step));
}

}  // namespace lehr
