#include "tools/cli/run.h"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>

#include "studies/runner/stored_objective.h"
#include "studies/store/study_directory.h"
#include "studies/store/study_model.h"
#include "studies/store/warm_start.h"
#include "tools/cli/errors.h"
#include "tools/cli/output.h"
#include "tools/cli/progress_display.h"
#include "tools/cli/run_summary.h"

namespace lehr {
namespace {

void print_study_header(const LoadedStudy& loaded, const std::vector<Json>& warm_start_points,
                        std::FILE* stream) {
  const Study& study = loaded.study;
  StringList budgets;
  if (study.budget.max_trials) budgets.push_back(format_count(*study.budget.max_trials, "trial"));
  if (study.budget.max_seconds) budgets.push_back(format_duration(*study.budget.max_seconds));
  StringList objectives;
  for (const Objective& objective : study.objectives)
    objectives.push_back(objective.get_goal_name() + " " + objective.metric);
  print_line(fmt::format("{}: {} by {} over {}; {}; {}", study.name, join(objectives, " and "),
                         format_value(study.definition["optimizer"]["kind"]),
                         study.is_dynamic
                             ? "a dynamic space"
                             : format_count(std::ssize(study.space.get_parameters()), "parameter"),
                         budgets.empty() ? "the full grid" : "up to " + join(budgets, " or "),
                         format_count(study.worker_count, "worker")),
             stream);
  if (!warm_start_points.empty())
    print_line("  warm start: " + format_count(std::ssize(warm_start_points), "point"), stream);
  for (const MetricLimit& limit : study.limits)
    print_line("  limit: " + sanitize_text(limit.get_text()), stream);
  for (const std::string& note : loaded.notes) print_line("  " + sanitize_text(note), stream);
}

std::string format_parameter_domain(const Space& space, const Parameter& parameter) {
  std::string description = space.get_axes()[parameter.axis].domain.format_description();
  if (parameter.item_axes.empty()) return description;
  return fmt::format("{} of: {}", description,
                     space.get_axes()[parameter.item_axes[0]].domain.format_description());
}

std::string format_resume_command(const fs::path& study_directory) {
  return "lehr resume " + quote_shell_argument(study_directory);
}

/// Returns false if a signal interrupted the study.
bool run_with_progress(const Study& study, StudyStore& store) try {
  ProgressDisplay progress(study, store);
  return run_study(study, store, progress);
} catch (const StorageLostError&) {
  throw;
} catch (const std::exception& error) {
  throw CommandError(error.what(), "Finished trials are saved. Fix the error, then resume: " +
                                       format_resume_command(store.get_directory()));
}

int run_loaded_study(const LoadedStudy& loaded, const fs::path& path,
                     const StudyOverrides& overrides) {
  const Study& study = loaded.study;
  for (const std::string& note : loaded.location_notes) print_line(sanitize_text(note), stderr);
  StudyDirectory directory(path, study, loaded.source_text, overrides.is_same_program);
  const StoreOptions& options = directory.get_store_options();
  const std::optional<StudyRecord>& stored = directory.get_stored_study();
  if (!stored || has_remaining_work(*stored, study) || !options.change.descriptions.empty() ||
      directory.get_model_fault()) {
    StudyStore store(path, study, options);
    print_study_header(loaded, options.warm_start_points, stderr);
    for (const std::string& description : options.change.descriptions)
      print_line("  changed: " + sanitize_text(description), stderr);
    if (const std::optional<std::string>& fault = directory.get_model_fault())
      print_line("  " + *fault + "; training it again", stderr);
    if (!run_with_progress(study, store)) {
      print_line("interrupted; to resume: " + format_resume_command(path), stderr);
      return kExitInterrupted;
    }
  }
  directory.unlock();
  print_run_summary(path);
  return kExitSuccess;
}

/// Until the runner installs its own handlers, there is no state that needs a clean shutdown.
void install_exit_signal_handlers() {
  for (const int signal_number : {SIGINT, SIGTERM}) {
    std::ignore = std::signal(signal_number, [](int /*signal_number*/) {
      constexpr std::string_view kMessage = "interrupted; to resume, run the same command again\n";
      // The write would block if stderr is a full pipe.
      pollfd output{.fd = STDERR_FILENO, .events = POLLOUT};
      if (poll(&output, 1, 0) > 0)
        std::ignore = write(STDERR_FILENO, kMessage.data(), kMessage.size());
      _exit(kExitInterrupted);
    });
  }
}

bool is_study_finished(const fs::path& study_directory) {
  StudyReader reader(study_directory);
  return reader.read_study().stop_reason && !find_model_fault(reader);
}

fs::path find_branch_directory(const fs::path& parent_directory) {
  // Without a trailing separator.
  const fs::path prefix = (parent_directory / "").lexically_normal().parent_path();
  for (int suffix = 2;; ++suffix) {
    if (fs::path path = fmt::format("{}-{}", prefix.string(), suffix); !fs::exists(path))
      return path;
  }
}

}  // namespace

void execute_check(const fs::path& study_file, const StudyOverrides& overrides) {
  const LoadedStudy loaded = load_study_file(study_file, overrides);
  print_study_header(loaded, select_warm_start_points(loaded.study), stdout);
  const Space& space = loaded.study.space;
  const Field definition(loaded.study.definition);
  ResultTable table{{"parameter", "values", "when"}};
  for (const Parameter& parameter : space.get_parameters()) {
    const Field condition = definition["space"][parameter.name]["when"];
    table.rows.push_back({parameter.name, format_parameter_domain(space, parameter),
                          format_key_values(condition.get_json())});
  }
  print_line("");
  if (!table.rows.empty()) print_table(table, OutputFormat::table);
  for (const Field& constraint : definition["constraints"].get_items())
    print_line("subject to " + sanitize_text(constraint.as_string()));
  print_line(
      fmt::format("{}{} is ready to run", table.rows.empty() ? "" : "\n", study_file.string()));
}

int execute_run(const fs::path& study_file, const fs::path& output_directory,
                const StudyOverrides& overrides) {
  install_exit_signal_handlers();
  const LoadedStudy loaded = load_study_file(study_file, overrides);
  return run_loaded_study(
      loaded, output_directory.empty() ? fs::path("runs") / loaded.study.name : output_directory,
      overrides);
}

int execute_resume(const fs::path& study_directory, const StudyOverrides& overrides) {
  install_exit_signal_handlers();
  // A finished study is not loaded, so its data and program need not exist.
  if (!overrides.trials && !overrides.time && is_study_finished(study_directory)) {
    print_run_summary(study_directory);
    return kExitSuccess;
  }
  const LoadedStudy loaded = load_stored_study(study_directory, overrides);
  check_stored_objective(loaded.study, study_directory);
  return run_loaded_study(loaded, study_directory, overrides);
}

int execute_branch(const fs::path& parent_directory, const fs::path& study_file,
                   fs::path output_directory, StudyOverrides overrides) {
  install_exit_signal_handlers();
  if (!StudyReader(parent_directory).read_best_trials(1).empty())
    overrides.assignments.push_back("warm_start=" + dump_json(parent_directory.string()));
  if (output_directory.empty()) output_directory = find_branch_directory(parent_directory);
  if (StudyReader::study_exists(output_directory))
    throw InputError("--out: " + output_directory.string() + " already contains a study");
  const LoadedStudy loaded = study_file.empty() ? load_stored_study(parent_directory, overrides)
                                                : load_study_file(study_file, overrides);
  check_stored_objective(loaded.study, parent_directory);
  copy_stored_objective(loaded.study, parent_directory, output_directory);
  print_line("new study directory: " + output_directory.string(), stderr);
  return run_loaded_study(loaded, output_directory, overrides);
}

}  // namespace lehr
