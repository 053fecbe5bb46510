#include "studies/store/study_directory.h"

#include <fmt/format.h>

#include "studies/backend/trial_backend.h"
#include "studies/store/study_model.h"
#include "studies/store/warm_start.h"

namespace lehr {
namespace {

/// Throws InputError if a new study would write to a path in `directory` that is in use.
void check_unused_paths(const fs::path& directory, const Study& study) {
  std::vector<fs::path> paths{directory / "trials", directory / "reruns"};
  if (study.backend->get_traits().produces_model) paths.push_back(get_model_path(directory));
  for (const fs::path& path : paths) {
    std::error_code ignored;
    const bool is_empty_directory = fs::is_directory(path, ignored) && fs::is_empty(path, ignored);
    if (is_empty_directory || !fs::exists(fs::symlink_status(path, ignored))) continue;
    throw InputError(fmt::format(
        "{} already exists, but study.db is {}; a new study could overwrite it, so move it or use "
        "another directory",
        path.string(), fs::exists(get_database_path(directory)) ? "empty" : "missing"));
  }
}

}  // namespace

StudyDirectory::StudyDirectory(const fs::path& directory, const Study& study,
                               std::string source_text, bool is_same_program)
    : store_options_{std::move(source_text)} {
  if (!StudyReader::study_exists(directory)) {
    if (!directory.empty()) check_unused_paths(directory, study);
    // A stored study has its own copy of the points, so the warm start's source need not exist.
    store_options_.warm_start_points = select_warm_start_points(study);
  }
  if (!directory.empty()) store_options_.lock = &lock_.emplace(directory);
  if (!StudyReader::study_exists(directory)) return;
  StudyReader reader(directory);
  reader.check_integrity();
  stored_study_ = reader.read_study();
  model_fault_ = find_model_fault(reader);
  store_options_.change = compute_study_change(reader, study, is_same_program);
}

}  // namespace lehr
