#include "studies/store/status_codes.h"

#include "studies/store/records.h"
#include "tests/test_utils.h"

namespace lehr {
namespace {

// Databases, study files and users' scripts contain these names, so none may change.
TEST(StoredNames, MatchReleasedNames) {
  EXPECT_EQ(join(get_enum_names<RunState>(), " "), "running complete pruned failed interrupted");
  EXPECT_EQ(join(get_enum_names<OutcomeCode>(), " "),
            "none limit_violated truncated non_finite missing_metric invalid_output program_error "
            "nonzero_exit signaled killed launcher_lost shared_worker_died timeout memory_limit "
            "time_budget caller_failed unknown paused");
  EXPECT_EQ(join(get_enum_names<StopCode>(), " "),
            "trial_budget time_budget space_exhausted target_reached no_improvement caller_closed "
            "unknown stop_requested");
  EXPECT_EQ(join(get_enum_names<ExclusionCode>(), " "),
            "outside_space missing_parameter removed_parameter program_changed unknown");
  EXPECT_EQ(join(get_enum_names<ProgramConfig::Kind>(), " "), "trainer command worker caller");
  EXPECT_EQ(join(get_enum_names<LauncherConfig::Kind>(), " "), "local slurm prefix");
}

TEST(FailureKey, IgnoresNumbersInProgramText) {
  EXPECT_EQ(make_failure_key(OutcomeCode::program_error, "bad rate 0.25"),
            make_failure_key(OutcomeCode::program_error, "bad rate -1e-05"));
}

TEST(FailureKey, DiffersByProgramTextOrCode) {
  const FailureKey key = make_failure_key(OutcomeCode::program_error, "KeyError");
  EXPECT_NE(key, make_failure_key(OutcomeCode::program_error, "ValueError"));
  EXPECT_NE(key, make_failure_key(OutcomeCode::nonzero_exit, "KeyError"));
}

TEST(FailureKey, IgnoresMessageOfCodeWithoutProgramText) {
  EXPECT_EQ(make_failure_key(OutcomeCode::timeout, "after 59 s"),
            make_failure_key(OutcomeCode::timeout, "after 1 min"));
}

}  // namespace
}  // namespace lehr
