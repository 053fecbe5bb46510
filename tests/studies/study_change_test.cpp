#include "studies/store/study_change.h"

#include "studies/config/study_file.h"
#include "studies/store/study_store.h"
#include "tests/test_utils.h"

namespace lehr {
namespace {

class StudyChangeTest : public testing::Test {
 protected:
  static Study make_changed_study(const StringList& assignments) {
    StudyFile file = StudyFile::from_text("study.yaml", R"(
      name: s
      objective: {goal: minimize}
      worker: [w]
      space:
        x: {type: int, low: 0, high: 9}
        y: {type: int, low: 0, high: 9, was: 1}
    )");
    for (const std::string& assignment : assignments) file.apply_override(assignment, "--set");
    return parse_study(file.get_tree(), ".");
  }

  /// Stores trial 0, at x = 5 and y = 2.
  void add_trial(RunState state) {
    Trial trial;
    trial.params = {{"x", 5}, {"y", 2}};
    store.add_proposal(trial);
    store.start_run(trial.run);
    store.end_run({.outcome = {state, 1.0}});
  }

  StudyChange compute_change(const StringList& assignments, bool is_same_program = false) {
    return compute_study_change(store, make_changed_study(assignments), is_same_program);
  }

  ExclusionCode compute_exclusion_code(const std::string& assignment) {
    return get_or_throw(compute_change({assignment}).trial_updates.at(0).exclusion).code;
  }

  static auto throws_incompatible(const std::string& difference, bool is_program_change_only) {
    return testing::Throws<IncompatibleStudyError>(
        testing::AllOf(testing::Property(&std::runtime_error::what, testing::HasSubstr(difference)),
                       testing::Property(&IncompatibleStudyError::is_program_change_only,
                                         is_program_change_only)));
  }

  StudyStore store{"", make_changed_study({})};
};

TEST_F(StudyChangeTest, IgnoresSettingsThatDoNotAffectResults) {
  EXPECT_THAT(compute_change({"workers=3", "budget.trials=7", "seed=1"}).descriptions,
              testing::IsEmpty());
}

TEST_F(StudyChangeTest, RejectsChangedSeed) {
  EXPECT_THAT([&] { compute_change({"seed=2"}); },
              throws_incompatible("seed: was 1, is now 2", /*is_program_change_only=*/false));
}

TEST_F(StudyChangeTest, RejectsChangedProgramWithResultsUnlessDeclaredSame) {
  add_trial(RunState::complete);
  EXPECT_THAT([&] { compute_change({"worker=[v]"}); },
              throws_incompatible("worker: was", /*is_program_change_only=*/true));
  EXPECT_THAT(compute_change({"worker=[v]"}, /*is_same_program=*/true).trial_updates,
              testing::IsEmpty());
}

TEST_F(StudyChangeTest, WiderRangeKeepsTrials) {
  add_trial(RunState::complete);
  const StudyChange change = compute_change({"space.x.high=20"});
  EXPECT_THAT(change.descriptions,
              testing::ElementsAre("space.x.high: was 9, is now 20", "1 of 1 trial included"));
  EXPECT_THAT(change.trial_updates, testing::IsEmpty());
}

TEST_F(StudyChangeTest, SpaceChangesExcludeTrialWithMatchingCode) {
  add_trial(RunState::complete);
  EXPECT_EQ(compute_exclusion_code("space.x.high=4"), ExclusionCode::outside_space);
  EXPECT_EQ(compute_exclusion_code("space.z={type: int, low: 0, high: 9}"),
            ExclusionCode::missing_parameter);
  EXPECT_EQ(compute_exclusion_code("space.y=null"), ExclusionCode::removed_parameter);
}

TEST_F(StudyChangeTest, ProgramChangeWithoutResultsExcludesFailedTrials) {
  add_trial(RunState::failed);
  EXPECT_EQ(compute_exclusion_code("worker=[v]"), ExclusionCode::program_changed);
}

TEST_F(StudyChangeTest, ChangedOptimizerKeepsTrials) {
  add_trial(RunState::complete);
  const StudyChange change = compute_change({"optimizer=random"});
  EXPECT_THAT(change.descriptions,
              testing::Contains(R"(optimizer.kind: was "anneal", is now "random")"));
  EXPECT_THAT(change.trial_updates, testing::IsEmpty());
}

TEST_F(StudyChangeTest, DeclaredSpaceWithResultsCannotBecomeDynamic) {
  add_trial(RunState::complete);
  EXPECT_THAT([&] { compute_change({"space=dynamic"}); },
              throws_incompatible("is now dynamic", /*is_program_change_only=*/false));
}

}  // namespace
}  // namespace lehr
