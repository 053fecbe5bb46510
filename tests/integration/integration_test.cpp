// Tests of integration/. They need lehr-train in the same directory as the test executable.
#include "integration/installation.h"
#include "integration/path_inspection.h"
#include "integration/study_loader.h"
#include "integration/study_results.h"
#include "integration/trainer_devices.h"
#include "integration/trial_rerun.h"
#include "integration/workload_estimate.h"
#include "studies/backend/trial_environment.h"
#include "studies/store/runner_lock.h"
#include "studies/store/study_store.h"
#include "tests/trainers/tone_recordings.h"

namespace lehr {
namespace {

class CommandStudyTest : public testing::Test {
 protected:
  /// Stores the study with one complete trial, whose parameter x is 3 and whose value is 5.
  void store_study(const SelectedRun& selected_run = {}) const {
    const Study study = load_study_file(study_file, {}).study;
    const RunnerLock lock(study_directory);
    StudyStore store(study_directory, study);
    Trial trial{.params = {{"x", 3}}};
    store.add_proposal(trial);
    store.start_run(trial.run);
    trial.run.outcome = {RunState::complete, 5, {{"value", 5}}};
    store.end_run(trial.run);
    store.add_selected_run(selected_run);
    store.set_stop_reason({StopCode::trial_budget, "the trial budget is exhausted"});
    store.commit(1);
  }

  TemporaryDirectory directory;
  fs::path study_directory = directory.get_path() / "out";
  fs::path watched_file = directory.write_file("input.txt", "original");
  fs::path study_file = directory.write_file("demo.yaml", R"(command: [echo, "{x}"]
objective: {goal: minimize}
budget: {trials: 1}
watch: [input.txt]
space:
  x: {type: int, low: 0, high: 9}
)");
};

TEST_F(CommandStudyTest, LoadAppliesOverridesAndNamesTheStudyAfterItsFile) {
  const LoadedStudy loaded = load_study_file(
      study_file, {.trials = "7", .workers = "2", .assignments = {"seed=9", "warm_start=old"}});
  EXPECT_EQ(loaded.study.name, "demo");
  EXPECT_EQ(loaded.study.budget.max_trials, 7);
  EXPECT_EQ(loaded.study.worker_count, 2);
  EXPECT_EQ(loaded.study.seed, 9);
  EXPECT_EQ(loaded.study.warm_start_directory, fs::current_path() / "old");
  EXPECT_EQ(loaded.study.working_directory, fs::canonical(directory.get_path()));
  EXPECT_EQ(loaded.source_text, read_file(study_file));
}

TEST_F(CommandStudyTest, LoadErrorNamesTheOverrideOrTheMissingExecutable) {
  EXPECT_THAT([&] { load_study_file(study_file, {.trials = "0"}); },
              throws_input_error("--trials"));
  EXPECT_THAT([&] { load_study_file(study_file, {.assignments = {"command=[./absent, '{x}']"}}); },
              throws_input_error("/absent"));
}

TEST_F(CommandStudyTest, FinishedStudyHasRemainingWorkOnlyWithAnotherBudget) {
  store_study();
  const StudyRecord stored = StudyReader(study_directory).read_study();
  EXPECT_FALSE(
      has_remaining_work(stored, load_stored_study(study_directory, {.workers = "2"}).study));
  EXPECT_TRUE(
      has_remaining_work(stored, load_stored_study(study_directory, {.trials = "2"}).study));
}

TEST_F(CommandStudyTest, StoredStudyLoadsAfterMovingWithItsWorkingDirectory) {
  store_study();
  const TemporaryDirectory destination;
  const fs::path moved_directory = destination.get_path() / "moved";
  fs::rename(directory.get_path(), moved_directory);
  EXPECT_TRUE(fs::equivalent(load_stored_study(moved_directory / "out", {}).study.working_directory,
                             moved_directory));
}

TEST_F(CommandStudyTest, RerunWarnsAboutChangedFilesAndKeepsTheStoredResult) {
  store_study();
  EXPECT_THAT(make_rerun_plan(study_directory, 0).warnings, testing::IsEmpty());
  write_file(watched_file, "modified");
  const RerunPlan plan = make_rerun_plan(study_directory, 0);
  EXPECT_THAT(plan.warnings, testing::ElementsAre(testing::HasSubstr("input.txt")));
  EXPECT_EQ(plan.job.run_directory, study_directory / "reruns" / "0");
  EXPECT_EQ(rerun_trial(plan).value, 3);
  EXPECT_EQ(StudyReader(study_directory).read_trial(0).run.outcome.value, 5);
}

TEST_F(CommandStudyTest, BestSummaryHasASplitOnlyAfterATest) {
  store_study();
  StudyReader untested(study_directory);
  EXPECT_FALSE(make_best_summary(untested).contains("split"));

  study_directory += "-tested";
  store_study({.test_metrics = {{"accuracy", 1}}});
  StudyReader tested(study_directory);
  EXPECT_EQ(make_best_summary(tested).at("split"), Split().format_description());
}

TEST(ResolveModelPath, AcceptsAFileOrADirectoryWithAModel) {
  const TemporaryDirectory directory;
  EXPECT_THAT([&] { resolve_model_path(directory.get_path()); }, throws_input_error("no model"));
  const fs::path model_path = directory.write_file("model.safetensors", "");
  EXPECT_EQ(resolve_model_path(directory.get_path()), model_path);
  EXPECT_EQ(resolve_model_path(model_path), model_path);
}

class TrainerStudyTest : public testing::Test {
 protected:
  TemporaryDirectory directory;
  fs::path table_path = write_tone_dataset(directory);
  fs::path study_file = directory.write_file("study.yaml", R"(budget: {trials: 20}
trainer:
  model: bp
  features: spectrum
  device: cpu
  data: {recordings: recordings.csv, window: 256, hop: 256}
space:
  epochs: {type: int, low: 1, high: 4}
)");
};

TEST_F(TrainerStudyTest, LoadConfiguresTheCpuBackend) {
  const LoadedStudy loaded = load_study_file(study_file, {});
  const Study& study = loaded.study;
  EXPECT_THAT(study.program.arguments, testing::ElementsAre(get_trainer_path(false).string()));
  EXPECT_EQ(study.worker_count, count_cores());
  EXPECT_EQ(study.checksums.size(), 3);
  EXPECT_EQ(study.checksums.at("recordings.csv"), compute_file_sha256(table_path));
  EXPECT_FALSE(study.backend->get_gpu_index(0).has_value());
  EXPECT_THAT(get_or_throw(study.backend->get_setup_message(0)),
              testing::HasSubstr(study.checksums.at("low.csv")));
  EXPECT_EQ(
      get_or_throw(study.backend->resolve_settings(study.definition, {{"epochs", 3}})).at("epochs"),
      3);
  EXPECT_THAT(loaded.notes,
              testing::IsSupersetOf(
                  {"windows: 24 training, 8 validation, 8 test; 256 samples each", "device: CPU"}));
}

TEST_F(TrainerStudyTest, LoadAddsTheDefaultSpaceAndRejectsUnknownMetrics) {
  const Study study = load_study_file(study_file, {.assignments = {"space=null"}}).study;
  EXPECT_TRUE(study.definition["space"].contains("learning_rate"));
  EXPECT_THAT([&] { load_study_file(study_file, {.assignments = {"limits=[los < 1]"}}); },
              throws_input_error("unknown trainer metric 'los'"));
}

TEST_F(TrainerStudyTest, CpuDeviceSkipsTheWorkloadEstimateAndKeepsAnExplicitWorkerCount) {
  Study study = load_study_file(study_file, {.workers = "77"}).study;
  TrainerBackendConfig config;
  testing::MockFunction<Workload()> get_workload;
  EXPECT_CALL(get_workload, Call).Times(0);
  EXPECT_EQ(assign_devices(study, config, Device::cpu, true, get_workload.AsStdFunction(), 0),
            "CPU");
  EXPECT_EQ(study.worker_count, 77);
}

TEST_F(TrainerStudyTest, WorkloadIsLimitedByTheSizeOfADiscreteSpace) {
  const Study study = load_study_file(study_file, {}).study;
  const TrainerSpec spec =
      TrainerSpec::parse(Field(study.definition)["trainer"], study.working_directory);
  const Workload workload =
      estimate_workload(study, spec, scan_dataset(make_data_plan(spec.data)), 1);
  EXPECT_EQ(workload.trial_count, 4);
  EXPECT_TRUE(workload.has_only_networks);
  // A trial has 32 windows and from 1 to 4 epochs.
  const double steps_per_epoch = 32 / workload.settings.at("batch_size").get<double>();
  EXPECT_GT(workload.steps_per_trial, steps_per_epoch);
  EXPECT_LT(workload.steps_per_trial, 4 * steps_per_epoch);
}

TEST_F(TrainerStudyTest, InspectionOfADirectoryPrefersStudyFileThenTableThenRecordings) {
  EXPECT_EQ(inspect_data_path(directory.get_path(), {}).at("window"), 256);
  fs::remove(study_file);
  EXPECT_THAT(Field(inspect_data_path(directory.get_path(), {})).get_keys(),
              testing::ElementsAre("recordings", "warnings", "classes"));
  fs::remove(table_path);
  const Json result = inspect_data_path(directory.get_path(), {});
  EXPECT_FALSE(result.contains("classes"));
  EXPECT_EQ(result["recordings"].size(), 2);
}

}  // namespace
}  // namespace lehr
