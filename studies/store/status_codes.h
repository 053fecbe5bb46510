// Status codes: why a run ended, why a study stopped, and why a trial is excluded.
//
// Control flow tests these codes; the messages that accompany them are for display only. The
// enumerator names are stored in the database and printed as JSON, so they must never change.
#pragma once

#include <boost/describe/enum.hpp>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace lehr {

/// Qualifies a run's RunState.
enum class OutcomeCode : std::uint8_t {
  none,                ///< Running, completed normally, pruned, or interrupted by a shutdown.
  limit_violated,      ///< Completed, but a metric violates one of `limits`.
  truncated,           ///< Completed with fewer steps than planned, at the end of `budget.time`.
  non_finite,          ///< A required metric is NaN or infinite, or training diverged.
  missing_metric,      ///< The program did not report a metric of `objective` or `limits`.
  invalid_output,      ///< A metric is not a number, or a `lehr:` line or result file is invalid.
  program_error,       ///< The program sent an `error` message.
  nonzero_exit,        ///< The process exited with an error status, or before it sent a result.
  signaled,            ///< The process was terminated by a signal other than SIGKILL.
  killed,              ///< The process received a SIGKILL that lehr did not send (the OOM killer).
  launcher_lost,       ///< The launcher's connection or allocation ended.
  shared_worker_died,  ///< A process that ran several jobs at once died.
  timeout,             ///< The run exceeded `per_trial.time`.
  memory_limit,        ///< The run exceeded `per_trial.memory`.
  time_budget,         ///< The run was interrupted at the end of `budget.time`.
  caller_failed,       ///< The caller of an ask-and-tell study called Tuner::fail().
  unknown,             ///< Stored without a code, by schema 1 or 2.
  paused,              ///< Pruned, but the run has a checkpoint and may be resumed.
};
BOOST_DESCRIBE_ENUM(OutcomeCode, none, limit_violated, truncated, non_finite, missing_metric,
                    invalid_output, program_error, nonzero_exit, signaled, killed, launcher_lost,
                    shared_worker_died, timeout, memory_limit, time_budget, caller_failed, unknown,
                    paused)

enum class StopCode : std::uint8_t {
  trial_budget,     ///< `budget.trials` trials have finished.
  time_budget,      ///< `budget.time` has elapsed.
  space_exhausted,  ///< The optimizer has no unvisited point left.
  target_reached,   ///< A trial reached `stop.target`.
  no_improvement,   ///< `stop.patience` consecutive trials did not improve the result.
  caller_closed,    ///< A Tuner was destroyed before the study ended, so no run was selected.
  unknown,          ///< Stored by schema 1 or 2 with an unrecognized message.
  stop_requested,   ///< A trial sent `stop_study`.
};
BOOST_DESCRIBE_ENUM(StopCode, trial_budget, time_budget, space_exhausted, target_reached,
                    no_improvement, caller_closed, unknown, stop_requested)

enum class ExclusionCode : std::uint8_t {
  outside_space,      ///< Its parameters are outside the changed space or violate a constraint.
  missing_parameter,  ///< Its value of an added parameter is unknown.
  removed_parameter,  ///< Its value of a removed parameter differs from the value that is fixed.
  program_changed,    ///< It failed under an earlier program, of which no trial succeeded.
  unknown,            ///< Stored by schema 2 with an unrecognized message.
};
BOOST_DESCRIBE_ENUM(ExclusionCode, outside_space, missing_parameter, removed_parameter,
                    program_changed, unknown)

/// Why a study stopped. Stored and printed as `stop_code` and `ending`.
struct StopReason {
  StopCode code = StopCode::unknown;
  std::string message;  ///< A clause that can follow "because".

  bool operator==(const StopReason&) const = default;
};

/// Why a change of the study excludes a trial from the search and from all rankings. Stored and
/// printed as `exclusion_code` and `set_aside`.
struct Exclusion {
  ExclusionCode code = ExclusionCode::unknown;
  std::string message;  ///< A clause that can follow "because".

  bool operator==(const Exclusion&) const = default;
};

/// Equal for failures that have the same cause. Used to group failures and to detect repeated ones.
struct FailureKey {
  OutcomeCode code = OutcomeCode::none;
  /// The message without its numbers, if it contains the program's own text; otherwise empty. The
  /// code alone would merge unrelated exceptions.
  std::string detail;

  auto operator<=>(const FailureKey&) const = default;
};

FailureKey make_failure_key(OutcomeCode code, std::string_view message);

}  // namespace lehr
