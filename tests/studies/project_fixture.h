// A test fixture with a project directory, in which it parses studies of a command.
#pragma once

#include "studies/config/study.h"
#include "tests/test_utils.h"

namespace lehr {

class ProjectFixture : public testing::Test {
 protected:
  ProjectFixture() { fs::create_directory(root); }

  /// Also creates the parent directories.
  void write_project_file(const std::string& name, const std::string& bytes) const {
    fs::create_directories((root / name).parent_path());
    write_file(root / name, bytes);
  }

  void write_files(const StringList& names) const {
    for (const std::string& name : names) write_project_file(name, "");
  }

  /// `settings` is null, or has top-level keys that replace the defaults.
  Study make_study(const StringList& command, const Json& settings = {}) const {
    Json tree = Json::parse(R"({"name": "s", "objective": {"goal": "minimize"},
                                "space": {"x": {"type": "int", "low": 0, "high": 9}}})");
    tree["command"] = command;
    if (!settings.is_null()) tree.update(settings);
    return parse_study(tree, root);
  }

  TemporaryDirectory temporary_directory;
  fs::path root = fs::canonical(temporary_directory.get_path()) / "project";
};

}  // namespace lehr
