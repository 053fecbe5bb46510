#include "studies/store/project_location.h"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <ranges>

#include "studies/config/study_file.h"
#include "studies/inputs/path_patterns.h"

namespace lehr {
namespace {

bool path_exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

/// Returns the empty path if `path` is not accessible.
fs::path get_real_path(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path, ignored);
}

/// Returns the absolute `path` and its parents, nearest first.
std::vector<fs::path> list_ancestors(fs::path path) {
  std::vector<fs::path> ancestors{path};
  while (path.has_relative_path()) ancestors.push_back(path = path.parent_path());
  return ancestors;
}

/// Calls `transform` on every string in `tree`.
void transform_strings(Json& tree, const std::function<std::string(std::string)>& transform) {
  if (tree.is_string()) tree = transform(tree.get<std::string>());
  if (!tree.is_structured()) return;
  for (Json& item : tree) transform_strings(item, transform);
}

bool is_python_study(const Json& definition) {
  const Json worker = definition.value("worker", Json::array());
  return std::count(worker.begin(), worker.end(), "lehr._worker") > 0;
}

class ProjectLocator {
 public:
  explicit ProjectLocator(StudyReader& reader)
      : stored_(reader.read_study()),
        study_directory_(fs::weakly_canonical(fs::absolute(reader.get_directory()))),
        given_directory_(make_path_key(fs::absolute(reader.get_directory()), "")) {
    // Schema 1 did not store the study directory.
    if (stored_.study_directory.empty())
      stored_.study_directory = stored_.working_directory / "runs" / study_directory_.filename();
    for (const fs::path& ancestor : list_ancestors(stored_.working_directory)) {
      if (root_.empty() && is_within_directory(stored_.study_directory, ancestor)) root_ = ancestor;
    }
    if (stored_.program_kind == ProgramConfig::Kind::trainer) {
      add_project_file(Field(stored_.definition)["trainer"]["data"]["recordings"].as_string());
      return;
    }
    for (const std::string& file : reader.read_checksums() | std::views::keys)
      add_project_file(file);
  }

  const StudyRecord& get_stored_study() const { return stored_; }

  fs::path find_working_directory() const {
    fs::path original = get_real_path(stored_.working_directory);
    const bool is_unmoved = study_directory_ == stored_.study_directory;
    if (is_unmoved && root_ == stored_.working_directory && !original.empty()) return original;
    if (!is_unmoved && project_files_.empty() && has_same_layout())
      return get_directory_at_same_offset();
    for (const fs::path& candidate : list_candidates(is_unmoved)) {
      if (!candidate.empty() && (candidate == original || is_project_directory(candidate)))
        return candidate;
    }
    if (!original.empty()) return original;
    if (is_project_directory(fs::current_path())) return fs::current_path();
    const fs::path sibling = get_directory_at_same_offset();
    return project_files_.empty() && !sibling.empty() ? sibling : stored_.working_directory;
  }

  bool is_project_directory(const fs::path& directory) const {
    const auto has_file = [&](const fs::path& file) { return path_exists(directory / file); };
    if (std::ranges::any_of(project_files_, has_file)) return true;
    return std::ranges::any_of(
        list_pattern_files("*.y*ml", {}, directory, kMaxStudyFileCount),
        [&](const std::string& file) { return has_same_program(directory / file); });
  }

  bool is_study_directory_moved() const { return study_directory_ != stored_.study_directory; }

 private:
  static constexpr std::size_t kMaxStudyFileCount = 200;

  void add_project_file(const fs::path& path) {
    const fs::path key = make_path_key(path, stored_.working_directory);
    // A directory with a common name, such as `data`, does not identify a project.
    if (is_within_directory(key, ".") && key.has_extension()) project_files_.push_back(key);
  }

  bool has_same_program(const fs::path& study_file) const try {
    const std::string key = get_enum_name(stored_.program_kind);
    return StudyFile(study_file).get_tree().value(key, Json()) ==
           Field(stored_.definition)[key].get_json();
  } catch (const InputError&) {
    return false;
  }

  /// Returns, for each ancestor of the study directory, the working directory if that ancestor is
  /// the project's root. A path through a symbolic link, such as `runs`, has ancestors of its own.
  std::vector<fs::path> list_candidates(bool is_unmoved) const {
    std::vector<fs::path> roots = list_ancestors(given_directory_);
    std::erase_if(roots, [&](const fs::path& root) {
      return is_within_directory(study_directory_, get_real_path(root));
    });
    if (!is_unmoved) {
      const std::vector<fs::path> real_roots = list_ancestors(study_directory_);
      // The project that physically contains the study takes precedence.
      roots.insert(roots.begin(), real_roots.begin(), real_roots.end() - 1);
    }
    std::vector<fs::path> candidates;
    for (const fs::path& root : roots) {
      candidates.push_back(
          get_real_path(root / stored_.working_directory.lexically_relative(root_)));
      candidates.push_back(get_real_path(root));
    }
    return candidates;
  }

  /// Returns the directory that has the working directory's stored path from the study directory.
  fs::path get_directory_at_same_offset() const {
    return get_real_path(study_directory_ /
                         stored_.working_directory.lexically_relative(stored_.study_directory));
  }

  /// Identifies the project of a study without known files, such as a Python study. Returns false
  /// if only the study directory has been moved.
  bool has_same_layout() const {
    const fs::path candidate = get_directory_at_same_offset();
    if (candidate.empty()) return false;
    const fs::path old_position =
        stored_.study_directory.lexically_relative(stored_.working_directory);
    const fs::path new_position = study_directory_.lexically_relative(candidate);
    const bool has_same_position =
        old_position == new_position || (old_position.has_parent_path() &&
                                         old_position.parent_path() == new_position.parent_path());
    return has_same_position && !list_pattern_files(".", {}, candidate, 1).empty();
  }

  StudyRecord stored_;
  fs::path study_directory_;  // Canonical.
  fs::path given_directory_;  // As the user wrote it, but absolute.
  fs::path root_;             // The common ancestor of the stored working and study directories.
  std::vector<fs::path> project_files_;  // Relative to the working directory.
};

}  // namespace

Json replace_path_prefix(Json tree, const fs::path& from, const fs::path& to) {
  transform_strings(tree, [&](const std::string& text) {
    return text == from.string()
               ? to.string()
               : boost::replace_all_copy(text, from.string() + '/', to.string() + '/');
  });
  return tree;
}

Json relocate_definition(const StudyRecord& stored, const fs::path& working_directory) {
  Json definition = stored.definition;
  if (working_directory == stored.working_directory) return definition;
  const auto relocate_paths = [&](const char* location, bool keeps_existing_paths) {
    const Json::json_pointer pointer(location);
    if (!definition.contains(pointer)) return;
    transform_strings(definition[pointer], [&](const std::string& text) {
      const std::size_t start = text.find(stored.working_directory.string() + '/');
      if (start == std::string::npos) return text;
      const fs::path old_path = text.substr(start);
      const fs::path new_path =
          working_directory / old_path.lexically_relative(stored.working_directory);
      const bool is_kept =
          !path_exists(new_path) || (keeps_existing_paths && path_exists(old_path));
      return is_kept ? text : text.substr(0, start) + new_path.string();
    });
  };
  for (const char* location : {"/trainer/data/recordings", "/warm_start"})
    relocate_paths(location, /*keeps_existing_paths=*/false);
  for (const char* location : {"/command", "/worker", "/env", "/config", "/watch"})
    relocate_paths(location, !is_python_study(stored.definition));
  return definition;
}

ProjectLocation locate_project(StudyReader& reader) {
  const ProjectLocator locator(reader);
  const StudyRecord& stored = locator.get_stored_study();
  const fs::path directory = locator.find_working_directory();
  ProjectLocation location{directory, relocate_definition(stored, directory)};
  if (directory != stored.working_directory) {
    location.notes.push_back(fmt::format("using the files in {}; the study last ran in {}",
                                         directory.string(), stored.working_directory.string()));
    // The new directory may be inside the old one.
    const Json rest = replace_path_prefix(location.definition, directory, "");
    if (get_real_path(stored.working_directory) != directory &&
        replace_path_prefix(rest, stored.working_directory, "") != rest) {
      location.notes.push_back(fmt::format("warning: the study names absolute paths in {}",
                                           stored.working_directory.string()));
    }
  } else if (!is_within_directory(fs::current_path(), directory) &&
             (locator.is_study_directory_moved() ||
              locator.is_project_directory(fs::current_path()))) {
    location.notes.push_back(fmt::format(
        "using the files in {}, where the study last ran; for another copy of the project, run "
        "`lehr run STUDY.yaml --out DIR` with its study file",
        directory.string()));
  }
  return location;
}

}  // namespace lehr
