#include "tools/cli/status.h"

#include <fmt/format.h>

#include "studies/analysis/json_records.h"
#include "studies/store/study_model.h"
#include "tools/cli/trial_tables.h"

namespace lehr {
namespace {

/// Formats "4 of 10: 3 complete, 1 pruned; not counted: 2 running".
std::string format_trial_counts(const Json& status) {
  StringList finished_counts;
  StringList unfinished_counts;
  for (const std::string& state : get_enum_names<RunState>()) {
    if (status[state] == 0) continue;
    (is_finished(find_enum_value<RunState>(state).value_or(RunState::running)) ? finished_counts
                                                                               : unfinished_counts)
        .push_back(fmt::format("{} {}", format_value(status[state]), state));
  }
  std::string text = format_value(status["trials"]);
  if (!status["budget_trials"].is_null()) text += " of " + format_value(status["budget_trials"]);
  if (!finished_counts.empty()) text += ": " + join(finished_counts);
  if (!unfinished_counts.empty()) text += "; not counted: " + join(unfinished_counts);
  return text;
}

/// Prints the selected or best trial, and also the trial with the best single value if it differs.
void print_best_entries(StudyReader& reader, const Json& best, const std::string& metric) {
  const std::string text = fmt::format("trial {}, {} {}", format_value(best["number"]), metric,
                                       format_value(best["value"]));
  const Trial top_trial = reader.read_best_trials(1).at(0);
  const bool has_estimate = best.contains("estimate");
  const bool is_top_trial = best["number"] == top_trial.get_number();
  if (has_estimate) {
    print_entry("selected", fmt::format("{}; chosen by its posterior mean ({})", text,
                                        format_value(best["estimate"])));
  } else if (is_top_trial) {
    print_entry("best", text);
  } else {
    const std::string mean =
        best.contains("mean") ? " (mean " + format_value(best["mean"]) + ")" : "";
    print_entry("selected", text + "; chosen by its repeats on new seeds" + mean);
  }
  if (is_top_trial) return;
  print_entry("best run", fmt::format("trial {}, {} {}; {}", top_trial.get_number(), metric,
                                      format_value(to_json_or_null(top_trial.run.outcome.value)),
                                      has_estimate ? "a single value, which includes noise"
                                                   : "ranked lower by its repeats"));
}

}  // namespace

void warn_about_model_fault(StudyReader& reader) {
  const std::optional<std::string> fault = find_model_fault(reader);
  if (fault && !reader.has_runner()) print_warning(*fault + "; `lehr resume` trains it again");
}

void print_status(StudyReader& reader, OutputFormat format) {
  const Json best = make_best_record(reader);
  const Json status = make_status_record(reader, best);
  warn_about_model_fault(reader);
  if (print_machine_readable(status, Field(status).get_keys(), format)) return;

  const StudyRecord study = reader.read_study();
  print_line(fmt::format("{}: {}{}", format_value(status["name"]), format_value(status["state"]),
                         study.stop_reason ? ", because " + study.stop_reason->message : ""));
  const Json& max_seconds = status["budget_seconds"];
  print_entry("trials", format_trial_counts(status));
  print_entry("time", format_duration(study.elapsed_seconds) +
                          (max_seconds.is_null() ? "" : " of " + format_duration(max_seconds)));
  if (!best.is_null()) print_best_entries(reader, best, study.get_primary_objective().metric);
  if (status["state"] == "interrupted" && !study.definition.contains("caller"))
    print_entry("to resume", "lehr resume " + quote_shell_argument(reader.get_directory()));
}

}  // namespace lehr
