#include "tools/cli/trial_tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <ranges>
#include <set>

#include "studies/analysis/json_records.h"

namespace lehr {
namespace {

/// Whether the metric `value` is the primary objective, which has its own column.
bool is_value_metric_redundant(const Json& records) {
  return std::ranges::all_of(records, [](const Json& record) {
    const Json metric = record["metrics"].value("value", Json());
    return !metric.is_number() || !record["value"].is_number() || metric == record["value"];
  });
}

/// Adds a column named KEY.MEMBER for each member of the objects under `key`, in order of first
/// appearance.
void add_member_columns(const Json& records, const std::string& key, bool should_omit_value,
                        ResultTable& table) {
  boost::unordered_flat_map<std::string, std::size_t> column_indices;
  for (std::size_t row = 0; row < records.size(); ++row) {
    if (!records[row].contains(key)) continue;
    for (const auto& [name, value] : records[row][key].items()) {
      if (should_omit_value && name == "value") continue;
      const auto [entry, is_new] = column_indices.try_emplace(name, table.columns.size());
      if (is_new) table.columns.push_back(fmt::format("{}.{}", key, name));
      table.rows[row][entry->second] = value;
    }
  }
}

/// Removes the prefix of each parameter and metric whose name is unambiguous, and prefixes each
/// built-in column of a trial whose name a parameter or metric also has.
StringList shorten_column_names(const StringList& qualified_names) {
  const std::set<std::string> names(qualified_names.begin(), qualified_names.end());
  StringList short_names;
  for (const std::string& name : qualified_names) {
    const std::string member = name.substr(name.find('.') + 1);
    const bool is_parameter = names.contains("params." + member);
    if (member == name) {
      const bool is_hidden = is_parameter || names.contains("metrics." + name);
      short_names.push_back(is_hidden && names.contains("number") ? "trial." + name : name);
      continue;
    }
    const bool is_unique =
        !names.contains(member) && name == (is_parameter ? "params." : "metrics.") + member;
    short_names.push_back(is_unique ? member : name);
  }
  return short_names;
}

}  // namespace

ResultTable make_record_table(const Json& records, const StringList& keys) {
  ResultTable table{.rows = std::vector<Json>(records.size(), Json::array())};
  for (const std::string& key : keys) {
    if (contains({"params", "metrics", "test", "user_attrs"}, key)) {
      const bool should_omit_value =
          key == "metrics" && contains(keys, "value") && is_value_metric_redundant(records);
      add_member_columns(records, key, should_omit_value, table);
      continue;
    }
    for (std::size_t row = 0; row < records.size(); ++row)
      table.rows[row][table.columns.size()] = records[row].value(key, Json());
    table.columns.push_back(key);
  }
  for (Json& row : table.rows) row.get_ref<Json::array_t&>().resize(table.columns.size());
  table.columns = shorten_column_names(table.columns);
  return table;
}

bool print_machine_readable(const Json& result, const StringList& csv_keys, OutputFormat format) {
  if (format == OutputFormat::json) print_json(result);
  if (format == OutputFormat::csv) {
    print_table(make_record_table(result.is_array() ? result : Json::array({result}), csv_keys),
                format);
  }
  return format != OutputFormat::table;
}

StringList get_trial_columns() {
  return {"number",       "state",          "value",     "params",       "metrics", "test",
          "seed",         "worker",         "started",   "seconds",      "parent",  "temperature",
          "bar",          "forecast",       "accepted",  "breaks_limit", "message", "set_aside",
          "outcome_code", "exclusion_code", "generator", "user_attrs"};
}

std::string format_repeats(const Json& record) {
  StringList values;
  for (const Json& repeat : record["repeats"])
    values.push_back(format_value(repeat[repeat["state"] == "complete" ? "value" : "state"]));
  if (!record.contains("mean")) return join(values);
  std::string mean = format_value(record["mean"]);
  if (record.contains("interval")) {
    mean += fmt::format(" +/- {:.2g} (95 %)",
                        record["interval"][1].get<double>() - record["mean"].get<double>());
  }
  return fmt::format("mean {} over new seeds: {}", mean, join(values));
}

void print_trial_table(const std::vector<Trial>& trials, const StudyRecord& study) {
  StringList metric_names;
  for (const Objective& objective : study.objectives | std::views::drop(1))
    metric_names.push_back(objective.metric);
  for (const Field& limit : Field(study.definition)["limits"].get_items())
    metric_names.push_back(MetricLimit(limit).get_metric());
  Json records = Json::array();
  for (const Trial& trial : trials) {
    Json& record = records.emplace_back(to_json(trial));
    record["seconds"] = fmt::format("{:.2f}", trial.run.duration_seconds);
    record["metrics"] = Json::object();
    for (const std::string& name : metric_names) {
      const Json metric = trial.run.outcome.metrics.value(name, Json());
      record["metrics"][name] = metric.is_number()
                                    ? metric
                                    : to_json_or_null(find_metric(trial.run.outcome.metrics, name));
    }
    if (trial.run.outcome.violates_limit) record["state"] = "complete, limit violated";
    if (trial.exclusion) record["state"] = to_display_string(record["state"]) + ", excluded";
  }
  print_table(
      make_record_table(records, {"number", "state", "value", "metrics", "seconds", "params"}),
      OutputFormat::table);
}

}  // namespace lehr
