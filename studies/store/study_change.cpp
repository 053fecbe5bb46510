#include "studies/store/study_change.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "studies/backend/trial_backend.h"
#include "studies/config/placeholders.h"
#include "studies/store/environment_history.h"
#include "studies/store/fingerprint_changes.h"
#include "studies/store/input_changes.h"
#include "studies/store/project_location.h"
#include "studies/store/trial_migration.h"

namespace lehr {
namespace {

/// Descriptions of the differences between two study definitions, by category.
struct DefinitionDiff {
  StringList space;
  StringList program;
  StringList optimizer;
  StringList incompatible;
};

/// Returns the `space` section, which is absent for a dynamic search space.
Field get_declared_space(const Field& definition) {
  static const Json absent;
  return has_dynamic_space(definition) ? Field(absent) : definition["space"];
}

/// Returns `first`, followed by the items of `second` that it does not contain.
StringList make_union(StringList first, const StringList& second) {
  std::ranges::copy_if(second, std::back_inserter(first),
                       [known = first](const std::string& item) { return !contains(known, item); });
  return first;
}

void append_differences(const Field& stored, const Field& current, const StringList& ignored_paths,
                        StringList& differences) {
  if (contains(ignored_paths, current.get_path())) return;
  if (stored.get_json().is_object() && current.get_json().is_object()) {
    for (const std::string& key : make_union(stored.get_keys(), current.get_keys()))
      append_differences(stored[key], current[key], ignored_paths, differences);
  } else if (stored.get_json() != current.get_json()) {
    const auto format_field = [](const Field& field) {
      return field.is_present() ? fmt::format("{:.300}", dump_json(field.get_json())) : "absent";
    };
    differences.push_back(fmt::format("{}: was {}, is now {}", current.get_path(),
                                      format_field(stored), format_field(current)));
  }
}

/// Returns the command and the environment of `definition` with the parameters that `other` lacks
/// expanded: as inactive if `should_omit`, otherwise to their `was` values.
std::pair<StringList, StringList> expand_unshared_parameters(const Field& definition,
                                                             const Field& other, bool should_omit) {
  Json values = Json::object();
  for (const std::string& name : get_declared_space(definition).get_keys()) {
    if (!get_declared_space(other)[name].is_present())
      values[name] = should_omit ? Json() : definition["space"][name]["was"].get_json();
  }
  StringList environment;
  for (const std::string& name : definition["env"].get_keys())
    environment.push_back(name + '=' + definition["env"][name].as_string());
  std::ranges::sort(environment);
  const StringList command =
      definition["command"].is_present() ? parse_arguments(definition["command"]) : StringList();
  return {expand_placeholders(command, values), expand_placeholders(environment, values)};
}

void append_data_differences(const Checksums& stored, const Checksums& current,
                             StringList& differences) {
  for (const auto& [file, checksum] : stored) {
    if (!current.contains(file)) {
      differences.push_back(fmt::format("data: {} is no longer used", file));
    } else if (current.at(file) != checksum) {
      differences.push_back(fmt::format("data: {} has changed", file));
    }
  }
  for (const auto& [file, checksum] : current) {
    if (!stored.contains(file)) differences.push_back(fmt::format("data: {} is new", file));
  }
}

/// Names the variables without their values, which may be secrets.
void append_environment_differences(const Field& stored, const Field& current,
                                    StringList& differences) {
  for (const std::string& name : make_union(stored.get_keys(), current.get_keys())) {
    if (stored[name].get_json() == current[name].get_json()) continue;
    const char* change = stored[name].is_present() ? "has changed" : "was added";
    differences.push_back(
        fmt::format("env.{} {}", name, current[name].is_present() ? change : "was removed"));
  }
}

/// Removes the `env` values of either definition, which a command may repeat.
void redact_descriptions(StudyReader& stored, const Study& study, StringList& descriptions) {
  if (descriptions.empty()) return;
  Redactor redactor = read_redactor(stored);
  const Field environment = Field(study.definition)["env"];
  for (const std::string& name : environment.get_keys())
    redactor.add_variable(name, environment[name].as_string());
  for (std::string& description : descriptions) description = redactor.redact_text(description);
}

/// Returns the stored definition, in which the program's absolute paths have followed a relocation
/// of the project wherever those of `study` have.
Json align_program_paths(const StudyRecord& stored, const Study& study) {
  Json definition = stored.definition;
  const auto relocate_paths = [&](const Json& tree) {
    return replace_path_prefix(tree, stored.working_directory, study.working_directory);
  };
  for (const char* key : {"command", "worker", "env", "config", "result"}) {
    if (!definition.contains(key) || !study.definition.contains(key)) continue;
    const Json& current = study.definition[key];
    if (relocate_paths(definition[key]) == current ||
        relocate_paths(definition[key]) == relocate_paths(current))
      definition[key] = current;
  }
  return definition;
}

/// Returns the paths of the settings whose difference is no change, or is reported separately.
StringList list_ignored_paths(const Field& stored, const Field& current) {
  StringList ignored_paths{"name",
                           "fingerprint",
                           "annotation",
                           "budget",
                           "workers",
                           "prune",
                           "confirm",
                           "reproducible",
                           "queue",
                           "warm_start",
                           "stop",
                           "watch",
                           "launcher",
                           "per_trial",
                           "trainer.device",
                           "trainer.cache",
                           "trainer.checkpoint",
                           "trainer.data.recordings"};
  // A fixed setting may become a parameter.
  for (const std::string& name : get_declared_space(current).get_keys())
    ignored_paths = make_union(ignored_paths, {"trainer." + name, "trainer.data." + name});
  std::erase(ignored_paths, "trainer.model");
  for (const bool should_omit : {true, false}) {
    if (expand_unshared_parameters(stored, current, should_omit) ==
        expand_unshared_parameters(current, stored, should_omit))
      ignored_paths = make_union(ignored_paths, {"command", "env"});
  }
  if (is_identified_by_fingerprint(stored, current)) ignored_paths.emplace_back("worker");
  if (is_imported_study(stored)) {
    ignored_paths = make_union(ignored_paths,
                               {"seed", "caller", "command", "worker", "env", "config", "result"});
  }
  return ignored_paths;
}

DefinitionDiff compare_definitions(const Field& stored, const Field& current) {
  const StringList ignored_paths = list_ignored_paths(stored, current);
  DefinitionDiff diff{.program = find_fingerprint_changes(stored, current)};
  for (const std::string& key : make_union(stored.get_keys(), current.get_keys())) {
    StringList* category = &diff.incompatible;
    if (contains({"space", "constraints"}, key)) category = &diff.space;
    if (contains({"command", "worker", "env", "config", "result"}, key)) category = &diff.program;
    if (key == "optimizer") category = &diff.optimizer;
    if (key != "env") {
      append_differences(stored[key], current[key], ignored_paths, *category);
    } else if (!contains(ignored_paths, key)) {
      append_environment_differences(stored[key], current[key], *category);
    }
  }
  return diff;
}

std::string format_exclusion_summary(const std::map<std::string, int>& count_by_message,
                                     long trial_count) {
  long included_count = trial_count;
  std::string exclusions;
  for (const auto& [message, count] : count_by_message) {
    included_count -= count;
    exclusions += fmt::format("; {} excluded because {}", count, message);
  }
  return fmt::format("{} of {} included{}", included_count, format_count(trial_count, "trial"),
                     exclusions);
}

/// Whether `outcome` is a failure that a change of the program may have fixed. In a study with
/// results, only an exception of a Python objective is.
bool may_be_fixed(const Outcome& outcome, const Study& study, bool has_results) {
  return outcome.state == RunState::failed &&
         (!has_results ||
          (outcome.code == OutcomeCode::program_error && study.definition.contains("fingerprint")));
}

/// Returns the parameters and the exclusion of `trial` after the accepted changes in `diff`.
StudyChange::TrialUpdate update_trial(const Trial& trial, const Field& stored, const Study& study,
                                      const DefinitionDiff& diff, bool has_results) {
  StudyChange::TrialUpdate update{trial.get_number(), trial.params, trial.exclusion};
  if (has_dynamic_space(stored) != has_dynamic_space(Field(study.definition))) {
    update.exclusion = {ExclusionCode::outside_space, "the search space was replaced"};
  } else if (!diff.space.empty() && !has_dynamic_space(stored)) {
    update = migrate_trial(trial, stored, study);
  }
  // In a study with results, this exclusion is never lifted by a change of the search space.
  const bool is_outdated_failure =
      (trial.exclusion && trial.exclusion->code == ExclusionCode::program_changed) ||
      (!diff.program.empty() && may_be_fixed(trial.run.outcome, study, has_results));
  if (is_outdated_failure && (has_results || !update.exclusion))
    update.exclusion = {ExclusionCode::program_changed, "the program changed after the failure"};
  return update;
}

}  // namespace

IncompatibleStudyError::IncompatibleStudyError(fs::path directory, const StringList& differences,
                                               bool is_program_change_only)
    : InputError(fmt::format(
          "the trials stored in {} are incompatible with these changes to the study:\n  {}",
          directory.string(), join(differences, "\n  "))),
      directory_(std::move(directory)),
      is_program_change_only_(is_program_change_only) {}

StudyChange compute_study_change(StudyReader& stored, const Study& study, bool is_same_program) {
  const StudyRecord record = stored.read_study();
  const Json definition = align_program_paths(record, study);
  const Field stored_root(definition);
  DefinitionDiff diff = compare_definitions(stored_root, Field(study.definition));
  InputChanges input_changes;
  if (study.backend->get_traits().data_change_policy == DataChangePolicy::incompatible) {
    append_data_differences(stored.read_checksums(), study.checksums, diff.incompatible);
  } else {
    input_changes = find_input_changes(record, stored.read_checksums(), study);
  }
  diff.program = make_union(diff.program, input_changes.descriptions);
  redact_descriptions(stored, study, diff.program);
  const std::map<RunState, int> counts = stored.count_by_state();
  const bool has_results = counts.contains(RunState::complete) || counts.contains(RunState::pruned);
  const bool is_program_changed = !diff.program.empty();
  if (has_results && has_dynamic_space(stored_root) != has_dynamic_space(Field(study.definition))) {
    diff.incompatible.emplace_back(has_dynamic_space(stored_root)
                                       ? "space: was dynamic, is now declared"
                                       : "space: was declared, is now dynamic");
  }
  if (!diff.incompatible.empty() || (is_program_changed && has_results && !is_same_program)) {
    throw IncompatibleStudyError(stored.get_directory(),
                                 make_union(diff.incompatible, diff.program),
                                 diff.incompatible.empty());
  }

  StudyChange change{.descriptions = make_union(diff.space, diff.program),
                     .checksum_updates = std::move(input_changes.checksum_updates)};
  const bool affects_trials = !change.descriptions.empty();
  change.descriptions = make_union(change.descriptions, diff.optimizer);
  if (is_imported_study(stored_root) && study.program.kind != ProgramConfig::Kind::caller)
    change.descriptions.emplace_back("the imported trials now belong to this program");
  if (!affects_trials) return change;
  std::map<std::string, int> count_by_message;
  const std::vector<Trial> trials = stored.read_trials();
  for (const Trial& trial : trials) {
    StudyChange::TrialUpdate update = update_trial(trial, stored_root, study, diff, has_results);
    if (update.exclusion) ++count_by_message[update.exclusion->message];
    if (update.params != trial.params || update.exclusion != trial.exclusion)
      change.trial_updates.push_back(std::move(update));
  }
  change.descriptions.push_back(format_exclusion_summary(count_by_message, std::ssize(trials)));
  return change;
}

}  // namespace lehr
