#include "studies/runner/stored_objective.h"

#include <fmt/format.h>

#include <algorithm>

namespace lehr {
namespace {

/// The file name follows the module name in the worker's command line.
std::optional<std::string> find_objective_file_name(const Study& study) {
  const StringList& arguments = study.program.arguments;
  const auto module_name = std::ranges::find(arguments, "lehr._worker");
  if (std::distance(module_name, arguments.end()) < 2) return std::nullopt;
  return *std::next(module_name);
}

}  // namespace

void check_stored_objective(const Study& study, const fs::path& study_directory) {
  const std::optional<std::string> file_name = find_objective_file_name(study);
  if (!file_name || fs::exists(study_directory / *file_name)) return;
  const fs::path reason_path = (study_directory / *file_name).replace_extension(".txt");
  const std::string reason = fs::exists(reason_path) ? std::string(trim(read_file(reason_path)))
                                                     : *file_name + " does not exist";
  throw InputError(fmt::format(
      "{}: the objective function is not stored: {}\nRun the script or notebook again: lehr.tune "
      "resumes the study, or branches it if you pass a new `name` and `warm_start`.",
      study_directory.string(), reason));
}

void copy_stored_objective(const Study& study, const fs::path& parent_directory,
                           const fs::path& branch_directory) {
  const std::optional<std::string> file_name = find_objective_file_name(study);
  if (!file_name) return;
  fs::create_directories(branch_directory);
  fs::copy_file(parent_directory / *file_name, branch_directory / *file_name,
                fs::copy_options::overwrite_existing);
}

}  // namespace lehr
