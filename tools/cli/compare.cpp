#include "tools/cli/compare.h"

#include <fmt/format.h>

#include <algorithm>

#include "studies/analysis/comparison.h"

namespace lehr {
namespace {

/// Returns a table with one column for each study. A row that is null in all studies is omitted.
ResultTable make_comparison_table(const Json& records, OutputFormat format) {
  ResultTable table{{""}};
  for (const Json& record : records) table.columns.push_back(record["dir"]);
  const auto add_row = [&](const std::string& label, const std::string& pointer) {
    Json row = Json::array({label});
    for (const Json& record : records) row.push_back(record[Json::json_pointer(pointer)]);
    if (std::count(row.begin(), row.end(), Json()) < std::ssize(records)) table.rows.push_back(row);
  };
  for (const char* key : {"state", "metric", "goal", "trials", "seconds"})
    add_row(key, std::string("/") + key);
  // In CSV the labels are keys that scripts match, so they must not change.
  const bool is_csv = format == OutputFormat::csv;
  add_row(is_csv ? "winner's value" : "best value", "/best_value");
  add_row(is_csv ? "its mean on fresh seeds" : "mean over new seeds", "/mean");
  add_row(is_csv ? "its test accuracy" : "test accuracy", "/test_accuracy");
  for (std::size_t i = 0; i < records[0]["by_trials"].size(); ++i) {
    add_row("best after " + format_count(records[0]["by_trials"][i]["trials"], "trial"),
            fmt::format("/by_trials/{}/best", i));
  }
  for (std::size_t i = 0; i < records[0]["by_time"].size(); ++i) {
    add_row("best after " + format_duration(records[0]["by_time"][i]["seconds"]),
            fmt::format("/by_time/{}/best", i));
  }
  return table;
}

}  // namespace

void execute_compare(const StringList& study_directories, OutputFormat format) {
  const StudyComparison comparison = compare_studies(study_directories);
  if (!comparison.has_common_objective) print_warning("these studies have different objectives");
  if (format == OutputFormat::json) {
    print_json(comparison.records);
  } else {
    print_table(make_comparison_table(comparison.records, format), format);
  }
}

}  // namespace lehr
