#include "studies/inputs/input_set.h"

#include "studies/inputs/input_checksum.h"
#include "tests/studies/project_fixture.h"

namespace lehr {
namespace {

using testing::UnorderedElementsAre;

class InputSetTest : public ProjectFixture {
 protected:
  StringList list_watched_files(const StringList& command, const Json& settings = {}) const {
    StringList files;
    for (const auto& [file, checksum] : make_study(command, settings).checksums) {
      if (!is_marker(checksum)) files.push_back(file);
    }
    return files;
  }
};

TEST_F(InputSetTest, FindsFilesInEveryArgumentForm) {
  write_files({"a.json", "b.json", "c.csv", "d.csv", "e.txt", "f.txt", "g.bin", "unused.txt"});
  EXPECT_THAT(
      list_watched_files({"prog", "--config", "./a.json", "--extra=b.json",
                          "+data.files=[c.csv,d.csv]", "@e.txt", root / "f.txt"},
                         {{"env", {{"WEIGHTS", "g.bin"}}}}),
      UnorderedElementsAre("a.json", "b.json", "c.csv", "d.csv", "e.txt", "f.txt", "g.bin"));
}

TEST_F(InputSetTest, ExpandsChoicePlaceholders) {
  write_files({"configs/small.yaml", "configs/large.yaml", "configs/other.yaml"});
  const Json space = {{"model", {{"type", "choice"}, {"values", {"small", "large"}}}}};
  EXPECT_THAT(list_watched_files({"prog", "configs/{model}.yaml"}, {{"space", space}}),
              UnorderedElementsAre("configs/small.yaml", "configs/large.yaml"));
}

TEST_F(InputSetTest, SkipsDeclaredOutputsAndTheProjectDirectory) {
  write_files({"a.txt", "b.txt", "c.txt", "d.txt", "e.txt", "f.log", "g.json", "plots/h.png"});
  EXPECT_THAT(list_watched_files({"sh", "-c",
                                  "prog --log-file a.txt -o b.txt --root . saveDir=plots f.log "
                                  "g.json 2>>c.txt | tee d.txt; [ -e e.txt ]; /bin/cat /dev/null"},
                                 {{"result", {{"file", "g.json"}}}}),
              testing::IsEmpty());
}

TEST_F(InputSetTest, FollowsShellWrappers) {
  write_project_file("bin/run.sh", R"sh(
    . "$(dirname "$0")/env.sh"  # unused.txt
    CONFIG='my settings.json'
    offset=$(cat offsets/*.txt)
    cd src && exec python3 -u train.py --config "../$CONFIG" \
      < ../input.txt
  )sh");
  write_project_file("src/train.py", "import model");
  write_files({"bin/env.sh", "my settings.json", "offsets/a.txt", "src/model.py", "input.txt",
               "unused.txt"});
  EXPECT_THAT(list_watched_files({"bash", "-ec", "bash bin/run.sh {x}"}),
              UnorderedElementsAre("bin/run.sh", "bin/env.sh", "my settings.json", "offsets/a.txt",
                                   "src/train.py", "src/model.py", "input.txt"));
}

TEST_F(InputSetTest, FollowsPythonImportsTransitively) {
  write_project_file("train.py", R"py("""Usage:
import unused
"""
import os, first as f  # import unused
from package.sub import (
    leaf,
    name)
def main():
    if True: import lazy; import namespace.member
    importlib.import_module(f"plugins.{name}")
)py");
  write_project_file("first.py", "import train, second\n");
  write_project_file("package/sub/leaf.py", "from .. import sibling\nfrom .helper import f\n");
  write_files({"second.py", "lazy.py", "package/__init__.py", "package/sub/__init__.py",
               "package/sibling.py", "package/sub/helper.py", "namespace/member.py", "plugins/a.py",
               "unused.py", "package/unused.py"});
  EXPECT_THAT(
      list_watched_files({"python", "train.py"}),
      UnorderedElementsAre("train.py", "first.py", "second.py", "lazy.py", "package/__init__.py",
                           "package/sub/__init__.py", "package/sub/leaf.py", "package/sibling.py",
                           "package/sub/helper.py", "namespace/member.py", "plugins/a.py"));
}

TEST_F(InputSetTest, FindsMainModulesAndInlineImports) {
  write_project_file("lib/tool/__main__.py", "from . import core");
  write_files({"lib/tool/__init__.py", "lib/tool/core.py", "model.py", "table.csv"});
  EXPECT_THAT(
      list_watched_files({"python", "-m", "tool"}, {{"env", {{"PYTHONPATH", "lib"}}}}),
      UnorderedElementsAre("lib/tool/__init__.py", "lib/tool/__main__.py", "lib/tool/core.py"));
  EXPECT_THAT(list_watched_files({"python3", "-c", "import model; model.fit('table.csv')"}),
              UnorderedElementsAre("model.py", "table.csv"));
}

TEST_F(InputSetTest, FollowsShebangsSearchPathsAndHydraConfigs) {
  write_project_file("scripts/train", R"py(#!/usr/bin/env python3
sys.path.insert(0, str(Path(__file__).parent.parent / "vendor"))
import shared
@hydra.main(version_base=None,
            config_path="conf")
def main(): pass
)py");
  write_files({"vendor/shared.py", "scripts/conf/model/a.yaml"});
  EXPECT_THAT(
      list_watched_files({"scripts/train"}),
      UnorderedElementsAre("scripts/train", "vendor/shared.py", "scripts/conf/model/a.yaml"));
}

TEST_F(InputSetTest, FollowsIncludesOfOtherLanguages) {
  write_project_file("train.R", "source('model.R')\n# source('unused.R')\n");
  write_files({"model.R", "unused.R"});
  EXPECT_THAT(list_watched_files({"Rscript", "train.R"}),
              UnorderedElementsAre("train.R", "model.R"));
}

TEST_F(InputSetTest, WatchTakesDirectoriesGlobsAndExclusions) {
  write_files({"src/a.txt", "src/deep/b.txt", "src/.hidden", "src/__pycache__/a.pyc",
               "src/runs/s/study.db", "src/runs/s/model", "src/cache/c.txt", "data/d.npy",
               "data/x/y/e.npy", "data/f.txt"});
  fs::create_directory_symlink("..", root / "src/deep/cycle");
  EXPECT_THAT(list_watched_files({"prog"}, {{"watch", {"src/", "data/**/*.npy", "!src/cache"}}}),
              UnorderedElementsAre("src/a.txt", "src/deep/b.txt", "data/d.npy", "data/x/y/e.npy"));
  EXPECT_THAT([&] { make_study({"prog"}, {{"watch", "data/*.csv"}}); },
              throws_input_error("data/*.csv matches no file"));
}

TEST_F(InputSetTest, AcceptsMalformedShellAndPythonCode) {
  for (const std::string& code : StringList{"'", "\"$(", "${", "a >", "\\", "`", ")", "from import",
                                            "import (", "'''", std::string(5000, '(')}) {
    EXPECT_THAT(list_watched_files({"sh", "-c", code}), testing::IsEmpty());
    EXPECT_THAT(list_watched_files({"python", "-c", code}), testing::IsEmpty());
  }
}

TEST_F(InputSetTest, SampledChecksumDetectsAnInPlaceEditButAcceptsACopy) {
  const fs::path path = root / "large.bin";
  write_project_file("large.bin", "header");
  fs::resize_file(path, std::uintmax_t{2} << 30);
  const std::string checksum = make_study({"prog", "large.bin"}).checksums.at("large.bin");
  ASSERT_TRUE(is_sampled_checksum(checksum));
  EXPECT_TRUE(matches_checksum(path, checksum));

  write_project_file("copy.bin", "header");
  fs::resize_file(root / "copy.bin", fs::file_size(path));
  EXPECT_TRUE(matches_checksum(root / "copy.bin", checksum));

  // The byte is between two sampled blocks.
  std::fstream(path).seekp(100'000).put('x');
  fs::last_write_time(path, fs::last_write_time(path) + std::chrono::seconds(1));
  EXPECT_FALSE(matches_checksum(path, checksum));
}

}  // namespace
}  // namespace lehr
