#include "studies/inputs/path_patterns.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>
#include <span>

namespace lehr {
namespace {

using Components = std::span<const std::string>;

StringList split_components(const fs::path& path) { return {path.begin(), path.end()}; }

bool matches_component(const std::string& pattern, const std::string& name) {
  return pattern == name || fnmatch(pattern.c_str(), name.c_str(), FNM_PERIOD) == 0;
}

bool matches_prefix(Components pattern, Components path) {
  if (pattern.empty()) return true;
  if (path.empty()) return false;
  if (pattern.front() == "**")
    return matches_prefix(pattern.subspan(1), path) || matches_prefix(pattern, path.subspan(1));
  return matches_component(pattern.front(), path.front()) &&
         matches_prefix(pattern.subspan(1), path.subspan(1));
}

bool is_generated_name(const std::string& name) {
  static constexpr std::array kPatterns{".*",        "*~",          "#*#",
                                        "*.pyc",     "*.log",       "nohup.out",
                                        "study.db*", "slurm-*.out", "function-*.pickle"};
  return std::ranges::any_of(
      kPatterns, [&](const char* pattern) { return fnmatch(pattern, name.c_str(), 0) == 0; });
}

bool is_generated_directory(const fs::path& path) {
  std::error_code ignored;
  return path.filename() == "__pycache__" || fs::exists(path / "study.db", ignored) ||
         fs::exists(path / "pyvenv.cfg", ignored);
}

class PatternLister {
 public:
  PatternLister(const StringList& exclusions, fs::path working_directory, std::size_t max_count)
      : exclusions_(&exclusions),
        working_directory_(std::move(working_directory)),
        max_count_(max_count) {}

  /// Adds the files that match `pattern` below `path`.
  void add_matches(const fs::path& path, Components pattern) {
    if (matches_any_pattern(*exclusions_, path)) return;
    const fs::path full_path = working_directory_ / path;
    std::error_code ignored;
    const fs::file_status status = fs::status(full_path, ignored);
    if (fs::is_regular_file(status)) {
      const bool is_match = pattern.empty() || (pattern.size() == 1 && pattern.front() == "**");
      if (is_match && access(full_path.c_str(), R_OK) == 0) files_.insert(path.string());
    } else if (!fs::is_directory(status)) {
      return;
    } else if (!pattern.empty() && !has_wildcard(pattern.front())) {
      add_matches(path / pattern.front(), pattern.subspan(1));
    } else {
      if (!pattern.empty() && pattern.front() == "**") add_matches(path, pattern.subspan(1));
      add_entries(path, pattern);
    }
  }

  StringList get_files() const { return {files_.begin(), files_.end()}; }

 private:
  void add_entries(const fs::path& directory, Components pattern) {
    std::error_code error;
    const fs::path real_path = fs::canonical(working_directory_ / directory, error);
    // A symbolic link may lead back to a directory that is being listed.
    if (!open_directories_.insert(real_path).second) return;
    const bool is_recursive = pattern.empty() || pattern.front() == "**";
    for (fs::directory_iterator entry(real_path, error);
         !error && entry != fs::directory_iterator() && files_.size() < max_count_;
         entry.increment(error)) {
      const std::string name = entry->path().filename();
      if (is_recursive ? is_generated_name(name) : !matches_component(pattern.front(), name))
        continue;
      if (std::error_code ignored; entry->is_directory(ignored) && is_generated_directory(*entry))
        continue;
      add_matches(directory / name, is_recursive ? pattern : pattern.subspan(1));
    }
    open_directories_.erase(real_path);
  }

  const StringList* exclusions_;
  fs::path working_directory_;
  std::size_t max_count_;
  std::set<std::string> files_;
  std::set<fs::path> open_directories_;
};

}  // namespace

std::string make_path_key(const fs::path& path, const fs::path& working_directory) {
  fs::path key = path.lexically_normal();
  if (!key.has_filename() && key.has_relative_path()) key = key.parent_path();
  if (key.is_absolute() && is_within_directory(key, working_directory))
    key = key.lexically_relative(working_directory);
  return key;
}

bool is_within_directory(const fs::path& path, const fs::path& directory) {
  const fs::path relative = path.lexically_relative(directory);
  return !relative.empty() && *relative.begin() != "..";
}

bool has_wildcard(const std::string& pattern) {
  return pattern.find_first_of("*?[") != std::string::npos;
}

bool matches_any_pattern(const StringList& patterns, const fs::path& path) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    if (pattern == ".") return is_within_directory(path, ".");
    return matches_prefix(split_components(pattern), split_components(path));
  });
}

StringList list_pattern_files(const std::string& pattern, const StringList& exclusions,
                              const fs::path& working_directory, std::size_t max_count) {
  PatternLister lister(exclusions, working_directory, max_count);
  lister.add_matches("", pattern == "." ? StringList() : split_components(pattern));
  return lister.get_files();
}

}  // namespace lehr
