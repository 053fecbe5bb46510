#include "tools/cli/show.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/index_sampling.h"
#include "studies/analysis/ancestry.h"
#include "studies/analysis/json_records.h"
#include "studies/store/environment_history.h"
#include "studies/store/run_log.h"
#include "tools/cli/trial_tables.h"

namespace lehr {
namespace {

constexpr std::size_t kMaxDisplayedSteps = 50;

/// Draws one block character for each of up to kMaxDisplayedSteps evenly spaced steps.
std::string format_sparkline(const std::vector<Step>& steps) {
  std::vector<double> values;
  for (const int i : sample_indices_with_last(steps.size(), kMaxDisplayedSteps)) {
    if (const std::optional<double> value = steps[i].value) values.push_back(*value);
  }
  if (values.size() < 2) return "";
  const auto [low, high] = std::ranges::minmax(values);
  const StringList blocks{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::string line;
  // Halving the values keeps their differences from overflowing.
  for (const double value : values)
    line += blocks[high > low ? std::lround((value / 2 - low / 2) / (high / 2 - low / 2) * 7) : 0];
  return fmt::format("{}  between {} and {}", line, format_value(low), format_value(high));
}

ResultTable make_ancestry_table(const Json& ancestry) {
  ResultTable table{{"ancestor", "value", "changes in its child"}};
  for (const Json& ancestor : ancestry) {
    table.rows.push_back(
        {ancestor["number"], ancestor["value"], format_key_values(ancestor["changes"])});
  }
  return table;
}

ResultTable make_step_table(const Json& steps) {
  Json sampled_steps = Json::array();
  for (const int i : sample_indices_with_last(steps.size(), kMaxDisplayedSteps))
    sampled_steps.push_back(steps[i]);
  return make_record_table(sampled_steps, {"step", "seconds", "metrics"});
}

}  // namespace

void print_trial(StudyReader& reader, int trial_number, OutputFormat format) {
  const Trial trial = reader.read_trial(trial_number);
  Json record = to_json(trial);
  add_repeats(record, reader);
  record["ancestry"] = read_ancestry(reader, trial);
  const std::vector<Step> steps = reader.read_steps({trial_number});
  record["steps"] = Json::array();
  for (const Step& step : steps) {
    record["steps"].push_back(
        {{"step", step.step}, {"seconds", step.elapsed_seconds}, {"metrics", step.metrics}});
  }
  if (print_machine_readable(record, get_trial_columns(), format)) return;

  print_line(fmt::format("trial {}: {}", trial_number, format_value(record["state"])));
  print_entry("message", format_value(record["message"]));
  print_entry("excluded", format_value(record["set_aside"]));
  for (const char* key : {"value", "seed", "seconds", "generator", "temperature"})
    print_entry(key, format_value(record[key]));
  print_entry("threshold", format_value(record["bar"]));
  for (const char* key : {"forecast", "accepted"}) print_entry(key, format_value(record[key]));
  print_entry("parameters", format_key_values(record["params"]));
  print_entry("metrics", format_key_values(record["metrics"]));
  print_entry("attributes", format_key_values(record["user_attrs"]));
  print_entry("repeats", format_repeats(record));
  print_entry("curve", format_sparkline(steps));
  for (const ResultTable& table :
       {make_ancestry_table(record["ancestry"]), make_step_table(record["steps"])}) {
    if (table.rows.empty()) continue;
    print_line("");
    print_table(table, format);
  }
  const std::string log_tail =
      format_log_tail(get_log_path(get_run_directory(reader.get_directory(), {trial_number})),
                      read_redactor(reader));
  if (!log_tail.empty()) print_line(log_tail.substr(1));  // Without its leading newline.
}

}  // namespace lehr
