#include "tools/cli/data_inspect.h"

#include <fmt/format.h>

#include "base/field.h"
#include "integration/path_inspection.h"

namespace lehr {
namespace {

/// `records` is a non-empty array of objects with the same keys.
ResultTable make_table(const Json& records) {
  ResultTable table{Field(records.at(0)).get_keys()};
  for (const Json& record : records) {
    Json& row = table.rows.emplace_back(Json::array());
    for (const Json& cell : record) row.push_back(cell);
  }
  return table;
}

void print_classes(const Json& result) {
  print_line(result.contains("window")
                 ? fmt::format("\nclasses, with window counts by part ({} samples at {} Hz):",
                               format_value(result["window"]), format_value(result["sample_rate"]))
                 : "\nclasses:");
  print_table(make_table(result["classes"]), OutputFormat::table);
  if (result.contains("folds")) {
    print_line(
        fmt::format("train and validation both count all {} folds; each fold is validation data "
                    "once, and otherwise training data",
                    format_value(result["folds"])));
  }
  if (result.contains("split")) print_line("\nsplit " + to_display_string(result["split"]));
}

}  // namespace

void execute_data_inspect(const fs::path& path, const RecordingOptions& options,
                          OutputFormat format) {
  const Json result = inspect_data_path(path, options);
  if (format == OutputFormat::json) {
    print_json(result);
    return;
  }
  print_table(make_table(result["recordings"]), format);
  if (format == OutputFormat::table && result.contains("classes")) print_classes(result);
  for (const Json& warning : result["warnings"]) print_warning(to_display_string(warning));
}

}  // namespace lehr
