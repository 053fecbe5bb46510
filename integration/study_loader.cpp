#include "integration/study_loader.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "base/enum_names.h"
#include "integration/trainer_study.h"
#include "studies/backend/command_line.h"
#include "studies/backend/trial_environment.h"
#include "studies/config/study_file.h"
#include "studies/inputs/input_checksum.h"
#include "studies/inputs/input_set.h"
#include "studies/process/executable_lookup.h"
#include "studies/store/project_location.h"

namespace lehr {
namespace {

/// Removes the names in `optimizer.without` that no longer denote a component.
Json remove_unknown_components(Json definition) {
  Json& optimizer = definition["optimizer"];
  if (!optimizer.contains("without")) return definition;
  StringList names = optimizer["without"];
  std::erase_if(names, [](const std::string& name) {
    return !contains(get_enum_names<AnnealComponent>(), name);
  });
  optimizer["without"] = names;
  return definition;
}

/// Throws a FieldError for `key` if `name` is not found. A name with a placeholder is not checked.
void check_executable(const std::string& name, const fs::path& working_directory, const char* key) {
  try {
    if (name.find('{') == std::string::npos) find_program(name, working_directory);
  } catch (const InputError& error) {
    throw FieldError(key, error.what());
  }
}

void check_runnable(const Study& study) {
  const ProgramConfig& program = study.program;
  if (program.kind == ProgramConfig::Kind::caller)
    throw InputError("this is an ask-and-tell study; run the program that created it");
  if (program.launcher.is_local()) {
    check_executable(program.arguments[0], study.working_directory,
                     program.kind == ProgramConfig::Kind::command ? "command" : "worker");
  } else {
    check_executable(program.launcher.make_command_prefix(0, "").front(), study.working_directory,
                     "launcher");
  }
  check_gpu_availability(study);
}

/// The study file is no input even if `watch` matches it: compute_study_change() compares it.
void exclude_study_file(Study& study) {
  const std::string key = study.source_path.filename();
  const auto file = study.inputs->files.find(key);
  const bool is_named = file != study.inputs->files.end() && file->second == InputRole::declared;
  if (!is_named && study.checksums.contains(key)) study.checksums[key] = kOutputMarker;
}

void apply_overrides(StudyFile& file, const StudyOverrides& overrides) {
  for (const std::string& assignment : overrides.assignments)
    file.apply_override(assignment, "--set");
  if (overrides.trials) file.apply_override("budget.trials=" + *overrides.trials, "--trials");
  if (overrides.time) file.apply_override("budget.time=" + *overrides.time, "--time");
  if (overrides.workers) file.apply_override("workers=" + *overrides.workers, "--workers");
  if (overrides.seed) file.apply_override("seed=" + *overrides.seed, "--seed");
}

LoadedStudy load_study(StudyFile& file, const fs::path& working_directory,
                       const StudyOverrides& overrides) {
  apply_overrides(file, overrides);
  try {
    Json tree = file.get_tree();
    const Field root(tree);
    // An overridden path is relative to the current directory, not to the study file.
    for (const Field& field : {root["trainer"]["data"]["recordings"], root["warm_start"]}) {
      if (!field.is_present() || !file.is_overridden(field.get_path())) continue;
      tree[Json::json_pointer("/" + join(split(field.get_path(), '.'), "/"))] =
          fs::absolute(field.as_string()).string();
    }
    LoadedStudy loaded = root["trainer"].is_present()
                             ? load_trainer_study(tree, working_directory)
                             : LoadedStudy{parse_study(tree, working_directory)};
    check_runnable(loaded.study);
    check_space_and_queue(loaded.study);
    for (const std::string& warning : loaded.study.inputs->warnings)
      loaded.notes.push_back("warning: " + warning);
    std::ranges::copy(find_parameter_warnings(loaded.study), std::back_inserter(loaded.notes));
    loaded.source_text = file.get_text();
    return loaded;
  } catch (const FieldError& error) {
    throw InputError(file.format_error(error));
  }
}

}  // namespace

LoadedStudy load_study_file(const fs::path& path, const StudyOverrides& overrides) {
  const bool is_stdin = path == "-";
  std::string text(is_stdin ? kMaxStudyFileBytes + 1 : 0, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), stdin));
  StudyFile file = is_stdin ? StudyFile::from_text("the study", text) : StudyFile(path);
  if (!Field(file.get_tree())["name"].is_present()) {
    file.apply_override("name=" + dump_json(is_stdin ? "study" : path.stem().string()),
                        path.string());
  }
  LoadedStudy loaded = load_study(file, fs::canonical(fs::absolute(path).parent_path()), overrides);
  if (!is_stdin) {
    loaded.study.source_path = fs::absolute(path);
    exclude_study_file(loaded.study);
  }
  return loaded;
}

LoadedStudy load_stored_study(const fs::path& study_directory, const StudyOverrides& overrides) {
  const auto [stored, location] = [&] {
    StudyReader reader(study_directory);
    return std::pair(reader.read_study(), locate_project(reader));
  }();
  if (!fs::is_directory(location.working_directory)) {
    throw InputError(
        fmt::format("the study file's directory {} no longer exists; resume with `lehr run "
                    "STUDY.yaml --out DIR`, using the file's new path",
                    stored.working_directory.string()));
  }
  const bool is_relocated = location.working_directory != stored.working_directory;
  StudyFile file(is_relocated ? "the stored study, in " + location.working_directory.string()
                              : "the stored study",
                 remove_unknown_components(location.definition));
  LoadedStudy loaded = load_study(file, location.working_directory, overrides);
  loaded.location_notes = location.notes;
  if (is_relocated) {
    loaded.study.program.environment.push_back("LEHR_PREVIOUS_DIR=" +
                                               stored.working_directory.string());
  }
  return loaded;
}

bool has_remaining_work(const StudyRecord& stored, const Study& study) {
  const auto has_changed = [&](const char* key) {
    return Field(stored.definition)[key].get_json() != Field(study.definition)[key].get_json();
  };
  return !stored.stop_reason ||
         std::ranges::any_of(std::array{"budget", "confirm", "stop", "queue"}, has_changed);
}

}  // namespace lehr
