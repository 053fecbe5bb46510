#include "tools/cli/run_summary.h"

#include <fmt/format.h>

#include <cmath>

#include "studies/analysis/study_analysis.h"
#include "tools/cli/best.h"
#include "tools/cli/errors.h"
#include "tools/cli/status.h"

namespace lehr {
namespace {

/// Returns the options of `lehr resume` that double the budget.
std::string format_doubled_budget(StudyReader& reader) {
  const Json budget = reader.read_study().definition["budget"];
  std::string options;
  if (!budget["trials"].is_null())
    options += fmt::format(" --trials {}", 2 * reader.count_finished());
  if (!budget["time"].is_null())
    options += fmt::format(" --time {:.0f}s", std::ceil(2 * budget["time"].get<double>()));
  return options;
}

void print_next_steps(StudyReader& reader) {
  const StudyAnalysis analysis(reader);
  const std::string directory = quote_shell_argument(reader.get_directory());
  print_line("");
  for (const std::string& recommendation : analysis.get_recommendations())
    print_entry("advice", recommendation);
  if (analysis.is_improving())
    print_entry("to resume", "lehr resume " + directory + format_doubled_budget(reader));
  print_entry("report", "lehr report " + directory);
}

[[noreturn]] void throw_no_selection_error(StudyReader& reader) {
  if (!reader
           .read_trials({.where = "trial.state = 'complete' AND trial.set_aside IS NOT NULL",
                         .max_count = 1})
           .empty()) {
    throw CommandError(
        "no eligible trial remains after the study's change excluded trials; increase the budget");
  }
  if (reader.count_by_state().contains(RunState::complete)) {
    throw CommandError("no trial satisfied the limits",
                       "`lehr trials` shows each trial's value of the limited metrics.");
  }
  const std::vector<Trial> failed =
      reader.read_trials({.where = "trial.state = 'failed'", .max_count = 1});
  const std::optional<StopReason> stop_reason = reader.read_study().stop_reason;
  if (reader.count_finished() == 0 && stop_reason &&
      stop_reason->code == StopCode::space_exhausted) {
    throw CommandError("no grid point satisfies the constraints",
                       "Increase `optimizer.points`, or give the parameters a `step`.");
  }
  if (failed.empty()) throw CommandError("no trial completed within the budget");
  throw CommandError(fmt::format("no trial completed; trial {} failed: {}", failed[0].get_number(),
                                 failed[0].run.outcome.message));
}

}  // namespace

void print_run_summary(const fs::path& study_directory) {
  StudyReader reader(study_directory);
  print_status(reader, OutputFormat::table);
  if (!print_best(reader, OutputFormat::table)) throw_no_selection_error(reader);
  print_next_steps(reader);
}

}  // namespace lehr
