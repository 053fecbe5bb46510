#include "studies/scheduler/retry_policy.h"

#include <gtest/gtest.h>

namespace lehr {
namespace {

RetryDecision evaluate_attempt(const RetryState& retry_state, RunState state, OutcomeCode code,
                               JobEndCause cause = JobEndCause::normal,
                               bool is_past_deadline = false) {
  const RetryPolicy policy(TrialLimits{.max_retries = 1, .max_interruptions = 2});
  return policy.evaluate_attempt(retry_state, {.state = state, .message = "error", .code = code},
                                 cause, is_past_deadline);
}

TEST(RetryPolicy, DoesNotRetryCompleteOrPrunedJob) {
  for (const RunState state : {RunState::complete, RunState::pruned}) {
    const RetryDecision decision = evaluate_attempt({}, state, OutcomeCode::none);
    EXPECT_FALSE(decision.should_retry);
    EXPECT_EQ(decision.outcome.state, state);
  }
}

TEST(RetryPolicy, RetriesFailureUpToMaxRetries) {
  const RetryDecision first = evaluate_attempt({}, RunState::failed, OutcomeCode::timeout);
  EXPECT_TRUE(first.should_retry);
  EXPECT_EQ(first.outcome.state, RunState::interrupted);
  EXPECT_EQ(first.retry_state.interruption_count, 0);

  const RetryDecision second =
      evaluate_attempt(first.retry_state, RunState::failed, OutcomeCode::timeout);
  EXPECT_FALSE(second.should_retry);
  EXPECT_EQ(second.outcome.state, RunState::failed);
  EXPECT_EQ(second.outcome.code, OutcomeCode::timeout);
}

TEST(RetryPolicy, FailsJobAfterMaxInterruptions) {
  const RetryDecision second =
      evaluate_attempt({.interruption_count = 1}, RunState::interrupted, OutcomeCode::signaled);
  EXPECT_TRUE(second.should_retry);
  EXPECT_EQ(second.retry_state.failure_count, 0);

  const RetryDecision third =
      evaluate_attempt(second.retry_state, RunState::interrupted, OutcomeCode::signaled);
  EXPECT_FALSE(third.should_retry);
  EXPECT_EQ(third.outcome.state, RunState::failed);
  EXPECT_EQ(third.outcome.message, "error (3 times)");
}

TEST(RetryPolicy, AddsOutOfMemoryHintForKilledCode) {
  const RetryDecision decision =
      evaluate_attempt({.interruption_count = 2}, RunState::interrupted, OutcomeCode::killed);
  EXPECT_EQ(decision.outcome.message, "error (3 times); it may have run out of memory");
}

TEST(RetryPolicy, LeavesJobInterruptedPastDeadline) {
  const RetryDecision decision =
      evaluate_attempt({.interruption_count = 2}, RunState::interrupted, OutcomeCode::time_budget,
                       JobEndCause::normal, /*is_past_deadline=*/true);
  EXPECT_FALSE(decision.should_retry);
  EXPECT_EQ(decision.outcome.state, RunState::interrupted);
}

TEST(RetryPolicy, RetriesWorkerLossWithoutCountingIt) {
  for (const JobEndCause cause : {JobEndCause::shared_worker_died, JobEndCause::worker_exited}) {
    const RetryDecision decision = evaluate_attempt(
        {.interruption_count = 2}, RunState::interrupted, OutcomeCode::none, cause);
    EXPECT_TRUE(decision.should_retry);
    EXPECT_EQ(decision.retry_state.interruption_count, 2);
    EXPECT_EQ(decision.retry_state.needs_own_process, cause == JobEndCause::shared_worker_died);
  }
}

TEST(RetryPolicy, DoesNotRetryFatalError) {
  EXPECT_FALSE(
      evaluate_attempt({}, RunState::failed, OutcomeCode::program_error, JobEndCause::fatal)
          .should_retry);
}

}  // namespace
}  // namespace lehr
