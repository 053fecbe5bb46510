#include "tools/cli/rerun.h"

#include "integration/trial_rerun.h"
#include "studies/analysis/json_records.h"
#include "tools/cli/errors.h"

namespace lehr {
namespace {

Json make_row(const char* label, const Outcome& outcome, const StringList& columns,
              OutputFormat format) {
  Json record = to_json(Run{.outcome = outcome});
  record["run"] = label;
  record["message"] = outcome.message;
  if (format != OutputFormat::json) record["metrics"] = format_key_values(outcome.metrics);
  Json row = Json::array();
  for (const std::string& column : columns) row.push_back(record.at(column));
  return row;
}

}  // namespace

int execute_rerun(const fs::path& study_directory, int trial_number, OutputFormat format) {
  const RerunPlan plan = make_rerun_plan(study_directory, trial_number);
  for (const std::string& warning : plan.warnings) print_warning(warning);
  const Outcome outcome = rerun_trial(plan);

  StringList columns{"run", "state", "value", "metrics", "message"};
  if (format != OutputFormat::table) columns.emplace_back("outcome_code");
  print_table({columns,
               {make_row("stored", plan.stored_trial.run.outcome, columns, format),
                make_row("again", outcome, columns, format)}},
              format);
  if (fs::exists(plan.job.run_directory))
    print_line("output directory: " + plan.job.run_directory.string(), stderr);
  return outcome.state == RunState::complete ? kExitSuccess : kExitFailure;
}

}  // namespace lehr
