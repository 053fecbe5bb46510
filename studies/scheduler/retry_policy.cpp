#include "studies/scheduler/retry_policy.h"

#include <fmt/format.h>

#include <utility>

namespace lehr {
namespace {

void convert_to_failure(Outcome& outcome, int interruption_count) {
  outcome.state = RunState::failed;
  if (interruption_count > 1) outcome.message += fmt::format(" ({} times)", interruption_count);
  if (outcome.code == OutcomeCode::killed) outcome.message += "; it may have run out of memory";
}

}  // namespace

RetryDecision RetryPolicy::evaluate_attempt(const RetryState& retry_state, Outcome outcome,
                                            JobEndCause cause, bool is_past_deadline) const {
  RetryState next_state = retry_state;
  bool should_retry = false;
  if (cause != JobEndCause::normal) {
    should_retry = cause != JobEndCause::fatal;
    // It is unknown which job crashed a shared process, so each is retried in isolation.
    next_state.needs_own_process |= cause == JobEndCause::shared_worker_died;
  } else if (outcome.state == RunState::failed) {
    should_retry = ++next_state.failure_count <= max_retries_;
  } else if (outcome.state == RunState::interrupted && !is_past_deadline) {
    should_retry = ++next_state.interruption_count <= max_interruptions_;
    if (!should_retry) convert_to_failure(outcome, next_state.interruption_count);
  }
  if (should_retry) outcome.state = RunState::interrupted;
  return {should_retry, next_state, std::move(outcome)};
}

}  // namespace lehr
