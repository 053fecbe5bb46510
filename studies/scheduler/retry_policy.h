// RetryPolicy: decides whether a failed or interrupted job runs again.
#pragma once

#include "studies/backend/job.h"

namespace lehr {

struct RetryDecision {
  bool should_retry = false;
  /// The job's retry state, including this attempt.
  RetryState retry_state;
  /// The outcome to store. Its state is `interrupted` if the job is retried.
  Outcome outcome;
};

/// - A failed job is retried up to `per_trial.retries` times.
/// - An interrupted job is retried up to `per_trial.interruptions` times and then fails, because it
///   may itself cause the interruptions, for example by exhausting memory.
/// - A job whose shared process died, or whose worker had already exited, is always retried and
///   uses up neither limit.
/// - A fatal error is never retried.
class RetryPolicy {
 public:
  explicit RetryPolicy(const TrialLimits& limits)
      : max_retries_(limits.max_retries), max_interruptions_(limits.max_interruptions) {}

  /// If `is_past_deadline`, an interrupted job is not retried and stays interrupted, so that it
  /// runs when the study is resumed with a larger `budget.time`.
  RetryDecision evaluate_attempt(const RetryState& retry_state, Outcome outcome, JobEndCause cause,
                                 bool is_past_deadline) const;

 private:
  int max_retries_;
  int max_interruptions_;
};

}  // namespace lehr
