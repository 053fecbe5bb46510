#include "studies/runner/result_delay.h"

#include "tests/test_utils.h"

namespace lehr {
namespace {

Run make_timed_run(double seconds, RunState state = RunState::complete,
                   OutcomeCode code = OutcomeCode::none) {
  return {.duration_seconds = seconds, .outcome = {.state = state, .code = code}};
}

TEST(ResultDelay, IsOnePercentOfDurationWithoutSignalHandler) {
  const ResultDelay delay;
  EXPECT_EQ(delay.compute_seconds(make_timed_run(0.01), 0, 0), 0);
  EXPECT_DOUBLE_EQ(delay.compute_seconds(make_timed_run(20), 0, 0), 0.2);
  EXPECT_EQ(delay.compute_seconds(make_timed_run(3600), 0, 0), 1);
}

TEST(ResultDelay, IsMaximalForUnfamiliarRunOfProgramWithSignalHandler) {
  ResultDelay delay;
  delay.set_may_handle_signals();
  EXPECT_EQ(delay.compute_seconds(make_timed_run(10), 5, 0), 1);
  delay.add_accepted_run(make_timed_run(10), 5);
  EXPECT_DOUBLE_EQ(delay.compute_seconds(make_timed_run(10), 5, 0), 0.1);
  EXPECT_EQ(delay.compute_seconds(make_timed_run(10), 4, 0), 1);
  EXPECT_EQ(delay.compute_seconds(make_timed_run(4), 5, 0), 1);
  EXPECT_EQ(delay.compute_seconds(make_timed_run(10, RunState::failed), 5, 0), 1);
}

TEST(ResultDelay, IsAtMostDurationForMissingStepsWithoutSignalHandler) {
  ResultDelay delay;
  EXPECT_EQ(delay.compute_seconds(make_timed_run(0.5), 3, 10), 0.5);
  delay.add_accepted_run(make_timed_run(0.5), 3);
  EXPECT_DOUBLE_EQ(delay.compute_seconds(make_timed_run(0.5), 3, 10), 0.005);
}

TEST(ResultDelay, IsZeroForRunThatRunnerEnded) {
  ResultDelay delay;
  delay.set_may_handle_signals();
  EXPECT_EQ(delay.compute_seconds(make_timed_run(9, RunState::pruned), 1, 10), 0);
  EXPECT_EQ(delay.compute_seconds(make_timed_run(9, RunState::failed, OutcomeCode::timeout), 0, 0),
            0);
}

}  // namespace
}  // namespace lehr
