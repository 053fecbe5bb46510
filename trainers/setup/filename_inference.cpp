#include "trainers/setup/filename_inference.h"

#include <fmt/format.h>

#include <algorithm>
#include <regex>
#include <set>

namespace lehr {
namespace {

/// Stores conditions such as "1500rpm" or "load2" in `row`, and returns the other tokens of `name`.
StringList extract_conditions(std::string name, RecordingRow& row) {
  static const std::vector<std::pair<std::string, std::regex>> patterns = [] {
    const auto make_entry = [](const std::string& column, const std::string& pattern) {
      return std::pair(column,
                       std::regex("(?:^|[ _-])(?:" + pattern + ")(?=$|[ _-])", std::regex::icase));
    };
    return std::vector{
        make_entry("rpm", R"((\d+)[ _]?rpm|rpm[ _=-]?(\d+))"),
        make_entry("load", R"((\d+(?:\.\d+)?)[ _]?(?:hp|nm|kn)|load[ _=-]?(\d+(?:\.\d+)?))"),
        make_entry("bearing", R"((?:bearing|brg)[ _-]?(\d+|[a-z]\d*)())"),
        make_entry("rig", R"((?:rig|machine)[ _-]?(\d+|[a-z]\d*)())")};
  }();
  for (const auto& [column, pattern] : patterns) {
    if (std::smatch match; std::regex_search(name, match, pattern)) {
      row[column] = match.str(1) + match.str(2);
      name = match.prefix().str() + " " + match.suffix().str();
    }
  }
  std::ranges::replace_if(
      name, [](char c) { return std::string_view("_-=+@#,;()").find(c) != std::string_view::npos; },
      ' ');
  StringList tokens = split(name, ' ');
  std::erase(tokens, "");
  return tokens;
}

/// Matches sequence numbers and timestamps, such as "3", "run12" or "20240101t1200z".
bool is_serial_number(const std::string& token) {
  static const std::regex pattern(
      R"((run|rec|take|test|trial|sample|file|part|t)?[\d.]+(t[\d.]+z?)?)", std::regex::icase);
  return std::regex_match(token, pattern);
}

bool has_fault_keyword(const std::string& label) {
  static const std::regex pattern(
      "normal|healthy|good|baseline|inner|outer|ball|roller|cage|fault|damage", std::regex::icase);
  return std::regex_search(label, pattern);
}

/// Joins each path's tokens at one level into a label, omitting the tokens common to all paths.
StringList make_labels(const std::vector<StringList>& tokens_by_path, bool keep_serial_numbers) {
  StringList labels;
  for (StringList tokens : tokens_by_path) {
    std::erase_if(tokens, [&](const std::string& token) {
      return (!keep_serial_numbers && is_serial_number(token)) ||
             std::ranges::all_of(tokens_by_path,
                                 [&](const StringList& other) { return contains(other, token); });
    });
    labels.push_back(join(tokens, "_"));
  }
  return labels;
}

std::size_t count_distinct(const StringList& values) {
  return std::set(values.begin(), values.end()).size();
}

/// Returns a higher score the more likely `labels` are class labels, and 0 if they cannot be.
int score_labels(const StringList& labels) {
  if (contains(labels, "") || count_distinct(labels) < 2) return 0;
  const bool are_split_names = std::ranges::all_of(labels, [](const std::string& label) {
    return contains({"train", "training", "val", "validation", "test"}, fold_case(label));
  });
  if (are_split_names) return 0;
  return 1 + (count_distinct(labels) < labels.size() ? 1 : 0) +
         (std::ranges::any_of(labels, has_fault_keyword) ? 2 : 0);
}

}  // namespace

std::vector<RecordingRow> infer_from_paths(const std::vector<fs::path>& paths,
                                           StringList& inferred) {
  std::vector<RecordingRow> rows(paths.size());
  // Indexed [level][path]. Level 0 is the file name; the directories follow, outermost first.
  std::vector<std::vector<StringList>> tokens(1);
  for (std::size_t i = 0; i < paths.size(); ++i) {
    std::size_t level = 0;
    for (const fs::path& component : paths[i].stem() / paths[i].parent_path()) {
      tokens.resize(std::max(tokens.size(), level + 1));
      tokens[level].resize(paths.size());
      tokens[level++][i] = extract_conditions(component.string(), rows[i]);
    }
  }
  StringList labels;
  std::size_t label_level = 0;
  for (std::size_t level = 0; level < tokens.size(); ++level) {
    StringList candidate = make_labels(tokens[level], level > 0);
    if (score_labels(candidate) == 0 || score_labels(candidate) < score_labels(labels)) continue;
    labels = std::move(candidate);
    label_level = level;
  }
  if (!labels.empty()) {
    inferred.push_back(
        fmt::format("label: from {} names", label_level == 0 ? "file" : "directory"));
  }
  for (std::size_t i = 0; i < labels.size(); ++i) rows[i]["label"] = labels[i];
  for (const char* column : {"rig", "bearing", "rpm", "load"}) {
    if (std::ranges::any_of(rows, [&](const RecordingRow& row) { return row.contains(column); }))
      inferred.push_back(fmt::format("{}: from the paths", column));
  }
  return rows;
}

}  // namespace lehr
