#include "studies/runner/file_change_detector.h"

#include "studies/store/input_changes.h"
#include "tests/studies/project_fixture.h"

namespace lehr {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class FileChangeDetectorTest : public ProjectFixture {
 protected:
  void start_study(const StringList& command, const Json& settings = {}) {
    study = make_study(command, settings);
    store = std::make_unique<StudyStore>("", study);
    detector = std::make_unique<FileChangeDetector>(
        study, *store, [this](const std::string& note) { notes.push_back(note); });
  }

  /// Simulates a successful run that appends to `files`. Returns whether its result is accepted.
  bool run_trial(const StringList& files = {}) {
    const auto start_time = std::chrono::steady_clock::now();
    for (const std::string& file : files) append_to_file(file);
    detector->finish_checks();
    return detector->accept_result(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start_time).count());
  }

  void append_to_file(const std::string& file) const {
    std::ofstream(root / file, std::ios::app) << "line\n";
  }

  /// Returns the changes that a resumption with the same definition reports.
  StringList list_changes_on_resume() const {
    const Study resumed = parse_study(study.definition, root);
    return find_input_changes(store->read_study(), store->read_checksums(), resumed).descriptions;
  }

  Study study;
  std::unique_ptr<StudyStore> store;
  std::unique_ptr<FileChangeDetector> detector;
  StringList notes;
};

TEST_F(FileChangeDetectorTest, ReportsModifiedOrDeletedScriptButNotTouchedScript) {
  write_project_file("train.py", "original");
  start_study({"python", "train.py"});
  const fs::path script = root / "train.py";
  fs::last_write_time(script, fs::last_write_time(script) - std::chrono::hours(1));
  EXPECT_FALSE(detector->find_change());

  write_project_file("train.py", "modified");
  EXPECT_EQ(detector->find_change(), "train.py has changed");
  EXPECT_FALSE(detector->has_change());

  fs::remove(script);
  EXPECT_EQ(detector->find_change(), "train.py was removed");
  EXPECT_THAT(list_changes_on_resume(), ElementsAre("train.py was removed"));

  write_project_file("train.py", "original");
  EXPECT_FALSE(detector->find_change());
}

TEST_F(FileChangeDetectorTest, ReportsFileAddedToOrRemovedFromWatchedGlob) {
  write_files({"configs/a.txt", "configs/b.txt"});
  start_study({"prog"}, {{"watch", "configs/*.txt"}});
  write_files({"configs/c.md"});
  EXPECT_FALSE(detector->find_change());

  write_files({"configs/c.txt"});
  EXPECT_EQ(detector->find_change(), "configs/c.txt was added");
  fs::remove(root / "configs/a.txt");
  EXPECT_THAT(list_changes_on_resume(),
              ElementsAre("configs/c.txt was added", "configs/a.txt was removed"));
  fs::remove(root / "configs/c.txt");
  EXPECT_EQ(detector->find_change(), "configs/a.txt was removed");
}

TEST_F(FileChangeDetectorTest, ArgumentEditedAfterTheFirstTrialIsAChange) {
  write_files({"offset.txt"});
  start_study({"prog", "offset.txt"});
  EXPECT_TRUE(run_trial());
  append_to_file("offset.txt");
  EXPECT_EQ(detector->find_change(), "offset.txt has changed");
  EXPECT_TRUE(detector->has_change());
  EXPECT_THAT(list_changes_on_resume(), ElementsAre("offset.txt has changed"));
}

TEST_F(FileChangeDetectorTest, FilesThatTrialsWriteAreNeverAChange) {
  write_files({"calls.txt", "best.pt", "settings.json", "plots/7.png", "plots/8.png"});
  start_study({"prog", "calls.txt", "best.pt", "settings.json", "plots", "rare.txt"});
  EXPECT_TRUE(run_trial({"calls.txt", "settings.json", "plots/0.png"}));
  EXPECT_THAT(list_changes_on_resume(), IsEmpty());
  EXPECT_TRUE(run_trial({"calls.txt", "settings.json"}));
  EXPECT_TRUE(run_trial({"best.pt", "rare.txt", "plots/7.png"}));
  EXPECT_FALSE(detector->find_change());
  EXPECT_THAT(notes, testing::Contains(testing::HasSubstr("settings.json")));
  EXPECT_EQ(store->read_checksums().at("rare.txt"), kOutputMarker);

  fs::remove(root / "plots/8.png");
  append_to_file("calls.txt");
  EXPECT_THAT(list_changes_on_resume(), IsEmpty());
}

TEST_F(FileChangeDetectorTest, ConfigEditedDuringTheFirstTrialInvalidatesTheNextResult) {
  write_files({"settings.json"});
  start_study({"prog", "settings.json"});
  EXPECT_TRUE(run_trial({"settings.json"}));
  EXPECT_FALSE(run_trial());
  EXPECT_EQ(detector->find_change(), "settings.json has changed");
  EXPECT_THAT(list_changes_on_resume(), ElementsAre("settings.json has changed"));
}

TEST_F(FileChangeDetectorTest, DataStaysWatchedWhenTrialsAddACacheToItsDirectory) {
  write_files({"data/a.csv"});
  start_study({"prog", "--data", "data"});
  EXPECT_TRUE(run_trial({"data/a.features"}));
  EXPECT_FALSE(detector->find_change());
  EXPECT_THAT(list_changes_on_resume(), IsEmpty());
  append_to_file("data/a.csv");
  EXPECT_THAT(list_changes_on_resume(), ElementsAre("data/a.csv has changed"));
}

TEST_F(FileChangeDetectorTest, StudyWithoutChecksumsOfItsInputsResumes) {
  write_project_file("train.py", "import model");
  write_files({"model.py", "settings.json", "data/a.csv"});
  start_study({"python", "train.py", "settings.json", "data"});
  const Checksums stored{{"./train.py", compute_sha256("import model")}, {"renamed.py", "0"}};
  EXPECT_THAT(find_input_changes(store->read_study(), stored, study).descriptions, IsEmpty());
  append_to_file("train.py");
  EXPECT_THAT(find_input_changes(store->read_study(), stored, parse_study(study.definition, root))
                  .descriptions,
              ElementsAre("train.py has changed"));
}

}  // namespace
}  // namespace lehr
