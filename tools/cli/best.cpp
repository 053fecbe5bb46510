#include "tools/cli/best.h"

#include <fmt/format.h>

#include "integration/study_results.h"
#include "studies/analysis/json_records.h"
#include "studies/config/fixed_study.h"
#include "studies/store/project_location.h"
#include "tools/cli/evaluation_output.h"
#include "tools/cli/status.h"
#include "tools/cli/trial_tables.h"

namespace lehr {
namespace {

void print_search_scores(const Json& best, const StudyRecord& study) {
  const bool is_trainer_study = Field(study.definition)["trainer"].is_present();
  print_entry(
      is_trainer_study ? "validation" : "result",
      fmt::format("{} {}", study.get_primary_objective().metric, format_value(best["value"])));
  if (is_trainer_study && best["metrics"].contains("robustness")) {
    print_entry("", fmt::format("robustness {}, the accuracy on augmented windows",
                                format_value(best["metrics"]["robustness"])));
  }
  print_entry("repeats", format_repeats(best));
  if (best.contains("estimate")) {
    print_entry(
        "estimate",
        fmt::format(
            "{} {}, the posterior mean; it selected this trial, because the objective is noisy",
            study.get_primary_objective().metric, format_value(best["estimate"])));
  }
}

void print_tested_model(const Json& best, const fs::path& study_directory) {
  print_test_scores(best);
  if (best["times_tested"] > 1) {
    print_entry("", fmt::format("the test data has been used {} times, because the study was "
                                "resumed after a test",
                                format_value(best["times_tested"])));
  }
  print_entry("split", best["split"]);
  print_entry("model", best["model"]);
  print_entry("to predict",
              fmt::format("lehr predict {} FILE...", quote_shell_argument(study_directory)));
}

}  // namespace

bool print_best(StudyReader& reader, OutputFormat format) {
  Json best = make_best_summary(reader);
  if (best.is_null()) return false;
  warn_about_model_fault(reader);
  const StudyRecord study = reader.read_study();
  const std::vector<Trial> pareto_front =
      study.objectives.size() > 1 ? reader.read_pareto_front() : std::vector<Trial>();
  for (const Trial& trial : pareto_front) best["front"].push_back(trial.get_number());
  if (print_machine_readable(best, get_trial_columns(), format)) return true;

  print_line(fmt::format("{}: trial {}", study.stop_reason ? "selected" : "best so far",
                         format_value(best["number"])));
  print_search_scores(best, study);
  if (best.contains("test")) print_tested_model(best, reader.get_directory());
  if (!best["params"].empty()) print_line("  parameters");
  for (const auto& [name, value] : best["params"].items())
    print_line(sanitize_text(fmt::format("    {}: {}", name, dump_json(value))));
  if (best.contains("diagnosis")) print_test_evaluation(best["diagnosis"]);
  if (!pareto_front.empty()) {
    print_line(fmt::format("\nPareto front, sorted by {}:", study.get_primary_objective().metric));
    print_trial_table(pareto_front, study);
  }
  return true;
}

bool print_fixed_study(StudyReader& reader) {
  const Json best = make_best_record(reader);
  if (best.is_null()) return false;
  const ProjectLocation project = locate_project(reader);
  print_line(std::string(
      trim(make_fixed_study(project.definition, project.working_directory, best["params"]))));
  return true;
}

}  // namespace lehr
