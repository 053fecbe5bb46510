#include "trainers/setup/split_selection.h"

#include <algorithm>

#include "trainers/readers/header_parsing.h"

namespace lehr {
namespace {

constexpr std::size_t kMaxInferredFoldCount = 4;

/// Orders numeric cells by value, after all other cells.
bool is_cell_less(const std::string& a, const std::string& b) {
  return std::pair(parse_cell_number(a), a) < std::pair(parse_cell_number(b), b);
}

/// Returns each class's sorted distinct values in `column`, or an empty map if a row has no value.
std::map<std::string, StringList> collect_values_by_class(const std::vector<RecordingRow>& rows,
                                                          const std::string& column) {
  std::map<std::string, StringList> values_by_class;
  for (const RecordingRow& row : rows) {
    if (!row.contains(column) || row.at(column).empty() || !row.contains("label")) return {};
    StringList& values = values_by_class[fold_case(row.at("label"))];
    if (!contains(values, row.at(column)))
      values.insert(std::ranges::upper_bound(values, row.at(column), is_cell_less), row.at(column));
  }
  return values_by_class;
}

/// Returns groups of values that each cover every class, and the values that are in no group.
std::pair<std::vector<StringList>, StringList> group_values(
    const std::map<std::string, StringList>& values_by_class) {
  std::map<std::string, std::size_t, decltype(&is_cell_less)> class_counts(is_cell_less);
  std::size_t min_value_count = SIZE_MAX;
  for (const auto& [label, values] : values_by_class) {
    for (const std::string& value : values) ++class_counts[value];
    min_value_count = std::min(min_value_count, values.size());
  }
  std::vector<StringList> groups;
  StringList ungrouped;
  for (const auto& [value, class_count] : class_counts)
    (class_count == values_by_class.size() ? groups.emplace_back() : ungrouped).push_back(value);
  if (class_counts.empty() ||
      std::ranges::any_of(class_counts, [](const auto& entry) { return entry.second > 1; }))
    return {groups, ungrouped};
  // Each value belongs to one class, as a bearing ID does, so assign the values round-robin.
  groups.assign(min_value_count, {});
  for (const auto& [label, values] : values_by_class) {
    for (std::size_t i = 0; i < values.size(); ++i)
      groups[i % min_value_count].push_back(values[i]);
  }
  return {groups, {}};
}

/// Numeric cells become JSON numbers.
Json to_json_values(const StringList& cells) {
  Json values = Json::array();
  for (const std::string& cell : cells) {
    const Json number = Json::parse(cell, nullptr, false);
    values.push_back(number.is_number() ? number : Json(cell));
  }
  return values;
}

/// Holds out the last fifth of the groups for the test, and makes folds of the others. Returns null
/// if `column` has fewer than two groups that cover every class.
Json make_column_split(const std::vector<RecordingRow>& rows, const std::string& column) {
  auto [groups, train] = group_values(collect_values_by_class(rows, column));
  if (groups.size() < 2) return {};
  const std::size_t test_begin = groups.size() - std::max<std::size_t>(groups.size() / 5, 1);
  std::vector<StringList> folds(std::min(test_begin, kMaxInferredFoldCount));
  StringList test;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    std::ranges::copy(groups[i], std::back_inserter(
                                     i < test_begin ? folds[i * folds.size() / test_begin] : test));
  }
  Json split{{"by", column}};
  if (folds.size() == 1) train.insert(train.begin(), folds[0].begin(), folds[0].end());
  if (!train.empty()) split["train"] = to_json_values(train);
  for (const StringList& fold : folds) {
    if (folds.size() > 1)
      split["folds"].push_back(fold.size() > 1 ? to_json_values(fold) : to_json_values(fold)[0]);
  }
  split["test"] = to_json_values(test);
  return split;
}

}  // namespace

Json select_split(std::vector<RecordingRow>& rows, bool can_add_column) {
  for (const char* column : {"rig", "machine", "bearing", "rpm", "speed", "load", "day", "take"}) {
    if (Json split = make_column_split(rows, column); !split.is_null()) return split;
  }
  std::vector<RecordingRow> numbered_rows = rows;
  std::map<std::string, int> row_counts;
  for (RecordingRow& row : numbered_rows)
    row["take"] = std::to_string(++row_counts[fold_case(row["label"])]);
  Json split =
      can_add_column && row_counts.size() > 1 ? make_column_split(numbered_rows, "take") : Json();
  if (split.is_null()) return {{"by", "time"}};
  rows = std::move(numbered_rows);
  return split;
}

}  // namespace lehr
