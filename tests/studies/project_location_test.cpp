#include "studies/store/project_location.h"

#include "studies/store/runner_lock.h"
#include "studies/store/study_store.h"
#include "tests/studies/project_fixture.h"

namespace lehr {
namespace {

class ProjectLocationTest : public ProjectFixture {
 protected:
  ProjectLocationTest() { write_files({"train.sh"}); }

  void store_study(const fs::path& study_directory,
                   const StringList& command = {"sh", "train.sh"}) {
    const RunnerLock lock(study_directory);
    const StudyStore store(study_directory, make_study(command));
  }

  static void copy_tree(const fs::path& from, const fs::path& to) {
    fs::create_directories(to);
    fs::copy(from, to, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  }

  static ProjectLocation locate_study(const fs::path& study_directory) {
    StudyReader reader(study_directory);
    return locate_project(reader);
  }

  fs::path parent = root.parent_path();
  fs::path copy = parent / "copy";
};

TEST_F(ProjectLocationTest, CopyUsesItsOwnFilesEvenIfItsStudyDirectoryIsMoved) {
  store_study(root / "runs/s");
  copy_tree(root, copy);
  EXPECT_THAT(locate_study(root / "runs/s").notes, testing::IsEmpty());
  EXPECT_EQ(locate_study(copy / "runs/s").working_directory, copy);
  fs::rename(copy / "runs/s", copy / "archived");
  EXPECT_EQ(locate_study(copy / "archived").working_directory, copy);
}

TEST_F(ProjectLocationTest, CopyOfOnlyTheStudyDirectoryUsesTheOriginalAndSaysSo) {
  store_study(root / "runs/s");
  copy_tree(root / "runs", copy / "runs");
  const ProjectLocation location = locate_study(copy / "runs/s");
  EXPECT_EQ(location.working_directory, root);
  EXPECT_THAT(location.notes, testing::ElementsAre(testing::HasSubstr(root.string())));
}

TEST_F(ProjectLocationTest, StudyWithoutFilesIsLocatedByItsRelativePosition) {
  store_study(root / "runs/s", {"make"});
  copy_tree(root, copy);
  copy_tree(root / "runs", parent / "backup/runs");
  EXPECT_EQ(locate_study(copy / "runs/s").working_directory, copy);
  EXPECT_EQ(locate_study(parent / "backup/runs/s").working_directory, root);
}

TEST_F(ProjectLocationTest, StudyDirectoryMayBeOutsideTheWorkingDirectory) {
  store_study(parent / "runs/s");
  const TemporaryDirectory destination;
  copy_tree(parent, destination.get_path());
  EXPECT_EQ(locate_study(destination.get_path() / "runs/s").working_directory,
            fs::canonical(destination.get_path()) / "project");
}

TEST_F(ProjectLocationTest, ResolvesSymbolicLinks) {
  fs::create_directory(parent / "scratch");
  fs::create_directory_symlink(parent / "scratch", root / "runs");
  store_study(root / "runs/s");
  copy_tree(root, copy);
  fs::create_directory_symlink(root, parent / "alias");
  EXPECT_EQ(locate_study(parent / "alias/runs/s").working_directory, root);
  EXPECT_EQ(locate_study(parent / "scratch/s").working_directory, root);
  EXPECT_EQ(locate_study(copy / "runs/s").working_directory, copy);
}

TEST_F(ProjectLocationTest, AbsoluteArgumentFollowsAMoveAndIsReportedForACopy) {
  store_study(root / "runs/s", {"sh", root / "train.sh"});
  copy_tree(root, copy);
  EXPECT_THAT(locate_study(copy / "runs/s").notes,
              testing::Contains("warning: the study names absolute paths in " + root.string()));
  fs::remove_all(root);
  EXPECT_EQ(locate_study(copy / "runs/s").definition["command"][1], (copy / "train.sh").string());
}

}  // namespace
}  // namespace lehr
