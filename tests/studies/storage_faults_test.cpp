// Durability under I/O errors and power loss: every acknowledged trial survives, and the resumed
// study has the same trials as a study without faults.
#include "lehr/stored_study.h"
#include "lehr/tuner.h"
#include "studies/store/study_reader.h"
#include "tests/studies/fault_injection_vfs.h"
#include "tests/test_utils.h"

namespace lehr {
namespace {

/// The parameter is the journal mode: `wal`, or `rollback` as on a network file system.
class StorageFaultTest : public testing::TestWithParam<const char*> {
 protected:
  static constexpr const char* kStudyYaml = R"(
    objective: {goal: minimize}
    budget: {trials: 6}
    space: {x: {type: float, low: -1, high: 1}}
  )";

  void SetUp() override { setenv("LEHR_JOURNAL", GetParam(), 1); }
  void TearDown() override { unsetenv("LEHR_JOURNAL"); }

  /// Increments `acknowledged_count` each time that tell() returns.
  static void run_tuner(const fs::path& directory, int& acknowledged_count) {
    Tuner tuner(kStudyYaml, directory);
    while (const std::optional<Suggestion> trial = tuner.ask()) {
      const double x = trial->params["x"];
      tuner.report(trial->number, 1 + x * x, 1);
      tuner.tell(trial->number, x * x);
      ++acknowledged_count;
    }
  }

  static Json read_trials_without_timing(const fs::path& directory) {
    Json trials = StoredStudy(directory).trials();
    for (Json& trial : trials) trial["started"] = trial["seconds"] = 0;
    return trials;
  }

  void expect_recovery(const fs::path& directory, int acknowledged_count) {
    const int stored_count = StudyReader::study_exists(directory)
                                 ? StudyReader(directory).count_by_state()[RunState::complete]
                                 : 0;
    EXPECT_GE(stored_count, acknowledged_count);
    run_tuner(directory, acknowledged_count);
    EXPECT_EQ(read_trials_without_timing(directory),
              read_trials_without_timing(reference_directory));
    EXPECT_LE(acknowledged_count, 6) << "an acknowledged trial ran twice";
    fs::remove_all(directory);
  }

  /// If `is_persistent`, all operations after the first failure also fail.
  void fail_each_operation(int error_code, bool is_persistent) {
    FaultInjectionVfs vfs;
    int operation_count = 0;
    int acknowledged_count = 0;
    vfs.before_operation = [&] {
      ++operation_count;
      return SQLITE_OK;
    };
    run_tuner(reference_directory, acknowledged_count);
    const int total_count = operation_count;
    ASSERT_GT(total_count, 50);
    const fs::path directory = root.get_path() / "study";
    for (int failure_index = 0; failure_index < total_count; ++failure_index) {
      SCOPED_TRACE(failure_index);
      operation_count = acknowledged_count = 0;
      vfs.before_operation = [&] {
        const int index = operation_count++;
        return index == failure_index || (is_persistent && index > failure_index) ? error_code
                                                                                  : SQLITE_OK;
      };
      try {
        run_tuner(directory, acknowledged_count);
      } catch (const std::runtime_error& error) {
        EXPECT_THAT(error.what(),
                    testing::EndsWith(std::string("study.db: ") + sqlite3_errstr(error_code)));
      }
      vfs.before_operation = [] { return SQLITE_OK; };
      expect_recovery(directory, acknowledged_count);
    }
  }

  TemporaryDirectory root;
  fs::path reference_directory = root.get_path() / "reference";
};

TEST_P(StorageFaultTest, RecoversFromIoErrorAtEachOperation) {
  fail_each_operation(SQLITE_IOERR, /*is_persistent=*/false);
}

TEST_P(StorageFaultTest, RecoversFromFullDiskAtEachOperation) {
  fail_each_operation(SQLITE_FULL, /*is_persistent=*/true);
}

TEST_P(StorageFaultTest, RecoversFromPowerLossAtEachOperation) {
  FaultInjectionVfs vfs;
  Random random(1);
  std::map<fs::path, int> acknowledged_count_by_snapshot;
  int acknowledged_count = 0;
  vfs.before_operation = [&] {
    for (const double persist_probability : {0.0, 0.7}) {
      const fs::path snapshot =
          root.get_path() / std::to_string(acknowledged_count_by_snapshot.size());
      vfs.simulate_power_loss(snapshot, persist_probability, random);
      acknowledged_count_by_snapshot[snapshot] = acknowledged_count;
    }
    return SQLITE_OK;
  };
  run_tuner(reference_directory, acknowledged_count);
  vfs.before_operation = [] { return SQLITE_OK; };
  ASSERT_GT(acknowledged_count_by_snapshot.size(), 100);
  for (const auto& [snapshot, count] : acknowledged_count_by_snapshot) {
    SCOPED_TRACE(snapshot);
    expect_recovery(snapshot, count);
  }
}

INSTANTIATE_TEST_SUITE_P(JournalModes, StorageFaultTest, testing::Values("wal", "rollback"));

}  // namespace
}  // namespace lehr
