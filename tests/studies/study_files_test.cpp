// Deleted, replaced and truncated files of a study, and the permissions of its files.
#include <unistd.h>

#include "lehr/tuner.h"
#include "studies/store/database_files.h"
#include "studies/store/file_permissions.h"
#include "studies/store/runner_lock.h"
#include "studies/store/study_reader.h"
#include "tests/test_utils.h"

namespace lehr {
namespace {

class StudyFilesTest : public testing::Test {
 protected:
  void TearDown() override { unsetenv("LEHR_JOURNAL"); }

  void open_tuner() {
    tuner.reset();
    tuner = std::make_unique<Tuner>(
        "{objective: {goal: minimize}, optimizer: random, budget: {trials: 99}, "
        "space: {x: {type: float, low: 0, high: 1}}}",
        directory);
  }

  void run_trials(int count) const {
    for (int i = 0; i < count; ++i) tuner->tell(get_or_throw(tuner->ask()).number, 1.0);
  }

  /// Runs three trials, calls `damage_files` during a fourth, and expects that its result is
  /// refused.
  void expect_storage_error(const std::function<void()>& damage_files, const std::string& message) {
    open_tuner();
    run_trials(3);
    const int number = get_or_throw(tuner->ask()).number;
    damage_files();
    const auto is_storage_error =
        testing::ThrowsMessage<StorageLostError>(testing::HasSubstr(message));
    EXPECT_THAT([&] { tuner->tell(number, 1.0); }, is_storage_error);
    EXPECT_THAT([&] { tuner->ask(); }, is_storage_error);
    tuner.reset();
  }

  /// Returns a copy of the directory of a running study, as a kill leaves it.
  fs::path copy_running_study() {
    open_tuner();
    run_trials(3);
    const fs::path copy = root.get_path() / "copy";
    fs::copy(directory, copy);
    return copy;
  }

  TemporaryDirectory root;
  fs::path directory = root.get_path() / "study";
  fs::path database_path = get_database_path(directory);
  std::unique_ptr<Tuner> tuner;
};

TEST_F(StudyFilesTest, DeletedDirectoryIsNoticedAndNotCreatedAgain) {
  expect_storage_error([&] { fs::remove_all(directory); }, "was deleted, moved or replaced");
  EXPECT_FALSE(fs::exists(directory));
}

TEST_F(StudyFilesTest, MovedDirectoryKeepsItsTrials) {
  const fs::path moved_directory = root.get_path() / "moved";
  expect_storage_error([&] { fs::rename(directory, moved_directory); }, "moved");
  EXPECT_EQ(StudyReader(moved_directory).count_finished(), 3);
}

TEST_F(StudyFilesTest, DeletedDatabaseIsRecoveredFromOpenConnection) {
  for (const char* journal_mode : {"wal", "rollback"}) {
    setenv("LEHR_JOURNAL", journal_mode, 1);
    expect_storage_error([&] { fs::remove(database_path); }, "study-recovered.db");
    fs::rename(directory / "study-recovered.db", database_path);
    EXPECT_EQ(StudyReader(directory).count_finished(), 3) << journal_mode;
    fs::remove_all(directory);
  }
}

TEST_F(StudyFilesTest, DeletedWalIsCheckpointed) {
  expect_storage_error([&] { fs::remove(get_wal_path(database_path)); }, "-wal was deleted");
  EXPECT_EQ(StudyReader(directory).count_finished(), 3);
}

TEST_F(StudyFilesTest, TruncatedWalIsNoticed) {
  expect_storage_error([&] { fs::resize_file(get_wal_path(database_path), 0); },
                       "-wal was truncated");
}

TEST_F(StudyFilesTest, CheckpointByAnotherClientIsAccepted) {
  open_tuner();
  run_trials(2);
  SQLite::Database(database_path.string(), SQLite::OPEN_READWRITE)
      .exec("PRAGMA wal_checkpoint(TRUNCATE)");
  run_trials(2);
  EXPECT_EQ(StudyReader(directory).count_finished(), 4);
}

TEST_F(StudyFilesTest, DatabaseOverwrittenWithOlderCopyIsNoticed) {
  setenv("LEHR_JOURNAL", "rollback", 1);
  open_tuner();
  const std::string old_bytes = read_file(database_path);
  run_trials(2);
  write_file(database_path, old_bytes);
  EXPECT_THROW(tuner->ask(), StorageLostError);
}

TEST_F(StudyFilesTest, EmptyDatabaseKeepsWalFromWhichTrialsAreRecovered) {
  expect_storage_error([&] { fs::resize_file(database_path, 0); }, "study.db was truncated");
  EXPECT_THAT([&] { const StudyReader reader(directory); }, throws_input_error("truncate -s 4096"));
  EXPECT_THAT([&] { open_tuner(); }, throws_input_error("truncate -s 4096"));
  fs::resize_file(database_path, 4096);
  EXPECT_EQ(StudyReader(directory).count_finished(), 3);
}

TEST_F(StudyFilesTest, DatabaseWithoutItsLastByteIsRejected) {
  open_tuner();
  run_trials(3);
  tuner.reset();
  fs::resize_file(database_path, fs::file_size(database_path) - 1);
  EXPECT_THAT([&] { const StudyReader reader(directory); }, throws_input_error("truncated"));
}

TEST_F(StudyFilesTest, DeletedLockStillExcludesRunnersAndIsRenewed) {
  open_tuner();
  fs::remove(directory / "runner.lock");
  EXPECT_THAT([&] { const RunnerLock lock(directory); }, throws_input_error("already running"));
  run_trials(1);
  EXPECT_TRUE(fs::exists(directory / "runner.lock"));
}

TEST_F(StudyFilesTest, ReplacedLockStopsTheStudy) {
  expect_storage_error([&] { fs::rename(root.write_file("other", ""), directory / "runner.lock"); },
                       "runner.lock was replaced");
  EXPECT_EQ(StudyReader(directory).count_finished(), 3);
}

TEST_F(StudyFilesTest, ReaderThatCannotWriteForTheOwnerCreatesNoFiles) {
  const fs::path wal_only_directory = copy_running_study();
  fs::remove(get_wal_index_path(get_database_path(wal_only_directory)));
  tuner.reset();
  for (const fs::path& path : {database_path, get_database_path(wal_only_directory)}) {
    // Root can write any file, but can give it to another account.
    fs::permissions(path, static_cast<fs::perms>(0444));
    ASSERT_TRUE(geteuid() != 0 || chown(path.c_str(), 1, 1) == 0);
    const std::uintmax_t wal_size = get_size_or_zero(get_wal_path(path));
    EXPECT_EQ(StudyReader(path.parent_path()).count_finished(), 3);
    EXPECT_FALSE(fs::exists(get_wal_index_path(path)));
    EXPECT_EQ(fs::exists(get_wal_path(path)), wal_size > 0);
  }
}

TEST(FilePermissions, MaskAdmitsOnlyReadersOfTheSource) {
  const TemporaryDirectory root;
  const fs::path project = root.get_path() / "project";
  fs::create_directory(project);
  const fs::path source = root.write_file("project/study.yaml", "");
  const auto get_mask = [&](int directory_mode, int file_mode, const char* target) {
    fs::permissions(project, static_cast<fs::perms>(directory_mode));
    fs::permissions(source, static_cast<fs::perms>(file_mode));
    return static_cast<int>(get_permission_mask(source, root.get_path() / target));
  };
  EXPECT_EQ(get_mask(0755, 0644, "study.db"), 0777);
  EXPECT_EQ(get_mask(0755, 0640, "study.db"), 0770);
  EXPECT_EQ(get_mask(0755, 0400, "study.db"), 0700);
  EXPECT_EQ(get_mask(0700, 0644, "study.db"), 0700);
  EXPECT_EQ(get_mask(0700, 0644, "project/study.db"), 0777);
}

}  // namespace
}  // namespace lehr
