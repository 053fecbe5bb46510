// Tests of compare_studies(), read_ancestry() and make_fixed_study().
#include "studies/analysis/comparison.h"

#include "studies/analysis/ancestry.h"
#include "studies/config/fixed_study.h"
#include "studies/config/study_file.h"
#include "studies/store/runner_lock.h"
#include "studies/store/study_store.h"
#include "tests/test_utils.h"

namespace lehr {
namespace {

/// Stores a chain of complete trials with `values`. Trial i has x = i and y = 0, is the child of
/// trial i - 1, and runs from second i to second i + 1.
void store_trial_chain(const fs::path& directory, const std::string& goal,
                       const std::vector<double>& values) {
  Json tree = Json::parse(R"({"name": "s", "worker": ["w"], "budget": {"trials": 100}, "space": {
      "x": {"type": "int", "low": 0, "high": 99}, "y": {"type": "int", "low": 0, "high": 1}}})");
  tree["objective"] = {{"goal", goal}};
  const Study study = parse_study(tree, ".");
  const RunnerLock lock(directory);
  StudyStore store(directory, study);
  for (int i = 0; i < std::ssize(values); ++i) {
    Trial trial{.run = {.id = {i}, .start_seconds = 1.0 * i}, .params = {{"x", i}, {"y", 0}}};
    if (i > 0) trial.parent = i - 1;
    store.add_proposal(trial);
    store.start_run(trial.run);
    trial.run.duration_seconds = 1;
    trial.run.outcome = {RunState::complete, values[i], {{"value", values[i]}}};
    store.end_run(trial.run);
    store.add_acceptance(i, true);
  }
  store.commit(static_cast<double>(values.size()));
}

TEST(CompareStudies, ReportsBestValuesAtSharedMilestonesUntilEachStudyEnds) {
  const TemporaryDirectory long_study;
  const TemporaryDirectory short_study;
  store_trial_chain(long_study.get_path(), "minimize", {9, 7, 8, 3, 4, 1});
  store_trial_chain(short_study.get_path(), "minimize", {5, 6, 2});
  const auto [records, has_common_objective] =
      compare_studies({long_study.get_path(), short_study.get_path()});
  EXPECT_TRUE(has_common_objective);
  EXPECT_EQ(records[0]["best_value"], 1);
  EXPECT_EQ(records[0]["by_trials"], Json::parse(R"([
      {"trials": 1, "best": 9}, {"trials": 2, "best": 7}, {"trials": 5, "best": 3}])"));
  EXPECT_EQ(records[1]["by_trials"], Json::parse(R"([
      {"trials": 1, "best": 5}, {"trials": 2, "best": 5}, {"trials": 5, "best": null}])"));
  EXPECT_EQ(records[1]["by_time"], Json::parse(R"([
      {"seconds": 0.2, "best": null}, {"seconds": 0.5, "best": null}, {"seconds": 1, "best": 5},
      {"seconds": 2, "best": 5}, {"seconds": 5, "best": null}])"));
}

TEST(CompareStudies, DetectsDifferentGoals) {
  const TemporaryDirectory minimizing;
  const TemporaryDirectory maximizing;
  store_trial_chain(minimizing.get_path(), "minimize", {1});
  store_trial_chain(maximizing.get_path(), "maximize", {1});
  EXPECT_FALSE(
      compare_studies({minimizing.get_path(), maximizing.get_path()}).has_common_objective);
}

TEST(ReadAncestry, ListsAtMostTwentyAncestorsWithTheChangedParameters) {
  const TemporaryDirectory directory;
  store_trial_chain(directory.get_path(), "minimize", std::vector<double>(25, 0.5));
  StudyReader reader(directory.get_path());
  EXPECT_EQ(read_ancestry(reader, reader.read_trial(0)), Json::array());
  EXPECT_EQ(read_ancestry(reader, reader.read_trial(2)), Json::parse(R"([
      {"number": 1, "value": 0.5, "changes": {"x": 2}},
      {"number": 0, "value": 0.5, "changes": {"x": 1}}])"));
  EXPECT_EQ(read_ancestry(reader, reader.read_trial(24)).size(), 20);
}

TEST(MakeFixedStudy, FixesParametersAndRemovesUsesOfInactiveOnes) {
  const Json definition = Json::parse(R"({
    "name": "s", "objective": {"goal": "minimize"}, "budget": {"trials": 50}, "workers": 4,
    "command": ["train", "--kind={kind}", "--sizes={sizes}", "--momentum={momentum}"],
    "env": {"KIND": "{kind}", "MOMENTUM": "{momentum}"},
    "space": {"kind": {}, "sizes": {}, "momentum": {}}})");
  const Json params = Json::parse(R"({"kind": "adam", "sizes": [8, 4, 8]})");
  const Json tree =
      StudyFile::from_text("fixed", make_fixed_study(definition, "/data", params)).get_tree();
  EXPECT_EQ(tree["command"], Json::parse(R"(["train", "--kind={kind}", "--sizes={sizes}"])"));
  EXPECT_EQ(tree["env"], Json::parse(R"({"KIND": "{kind}"})"));
  const Study study = parse_study(tree, ".");
  EXPECT_EQ(study.name, "s-best");
  EXPECT_EQ(study.budget.max_trials, 1);
  EXPECT_EQ(study.worker_count, 1);
  EXPECT_EQ(study.space.decode_point(study.space.get_start_point()), params);
}

TEST(MakeFixedStudy, MovesTrainerParametersIntoSettingsAndMakesTheTablePathAbsolute) {
  const Json definition = Json::parse(R"({"name": "s", "space": {"epochs": {}},
      "trainer": {"model": "bp", "data": {"recordings": "../recordings.csv"}}})");
  const Json tree =
      StudyFile::from_text("fixed", make_fixed_study(definition, "/data/studies", {{"epochs", 7}}))
          .get_tree();
  EXPECT_EQ(tree["space"], Json::object());
  EXPECT_EQ(tree["trainer"], Json::parse(R"(
      {"model": "bp", "data": {"recordings": "/data/recordings.csv"}, "epochs": 7})"));
}

}  // namespace
}  // namespace lehr
