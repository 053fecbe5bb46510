#include "studies/store/result_columns.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/regex.hpp>
#include <charconv>

#include "base/error.h"

namespace lehr {
namespace {

/// Returns an SQL string literal if `quote` is `'`, or an SQL identifier if it is `"`.
std::string quote_sql(const std::string& text, char quote) {
  return quote + join(split(text, quote), std::string(2, quote)) + quote;
}

std::string make_json_path_sql(const std::string& key) {
  return quote_sql("$." + dump_json(key), '\'');
}

bool contains_unsigned_value(const Json& value) {
  if (value.is_structured()) return std::ranges::any_of(value, contains_unsigned_value);
  return value.is_number_unsigned() && value.get<std::uint64_t>() > INT64_MAX;
}

std::string make_unsigned_test_sql(const ResultColumn& column) {
  return fmt::format("json_type(params, {}) = 'integer' AND typeof({}) = 'real'",
                     make_json_path_sql(column.name), make_extract_sql("params", column.name));
}

/// Returns the one of `candidates`, which are in order of precedence, that their name denotes, or
/// null if it is ambiguous.
const ResultColumn* select_candidate(const std::vector<const ResultColumn*>& candidates) {
  const ResultColumn* first = candidates.front();
  const auto is_conflict = [&](const ResultColumn* other) {
    return other->name != first->name ||
           (other->group == "trial" && contains({"number", "state", "value"}, other->name));
  };
  return std::any_of(candidates.begin() + 1, candidates.end(), is_conflict) ? nullptr : first;
}

/// Returns the name in a quoted or unquoted SQL identifier.
std::string unquote_identifier(const std::string& token) {
  if (token.starts_with('[')) return token.substr(1, token.size() - 2);
  if (!token.starts_with('"') && !token.starts_with('`')) return token;
  const std::string quote = token.substr(0, 1);
  return boost::regex_replace(token.substr(1, token.size() - 2), boost::regex(quote + quote),
                              quote);
}

/// An integer literal above 2^63 - 1 becomes text, as in ResultColumns::make_comparable_sql().
std::string convert_unsigned_literal(const std::string& token) {
  std::uint64_t value = 0;
  const char* end = token.data() + token.size();
  const std::from_chars_result result = std::from_chars(token.data(), end, value);
  return result.ptr == end && value > INT64_MAX ? fmt::format("'{:020}'", value) : token;
}

}  // namespace

std::string make_extract_sql(std::string_view column, const std::string& key) {
  return fmt::format("json_extract({}, {})", column, make_json_path_sql(key));
}

ResultColumns::ResultColumns(const StringList& builtin_names, const Json& space,
                             const StringList& metric_names) {
  for (const std::string& name : builtin_names) columns_.push_back({"trial", name, name});
  for (const auto& [name, domain] : space.items()) {
    ResultColumn column{"params", name, make_extract_sql("params", name),
                        contains_unsigned_value(domain)};
    if (column.has_unsigned_values) {
      column.sql = fmt::format("iif({}, params -> {}, {})", make_unsigned_test_sql(column),
                               make_json_path_sql(name), column.sql);
    }
    columns_.push_back(std::move(column));
  }
  for (const std::string& name : metric_names)
    columns_.push_back({"metrics", name, make_extract_sql("metrics", name)});
  for (const char* group : {"params", "metrics", "trial"}) {
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i].group == group)
        indices_by_folded_name_.emplace(fold_case(columns_[i].name), i);
    }
  }
  assign_view_names();
}

ResultColumns::Candidates ResultColumns::find_candidates(const std::string& name) const {
  Candidates candidates;
  for (auto [entry, end] = indices_by_folded_name_.equal_range(fold_case(name)); entry != end;
       ++entry)
    candidates.push_back(&columns_[entry->second]);
  return candidates;
}

void ResultColumns::assign_view_names() {
  std::map<std::string, int> count_by_folded_name;
  for (ResultColumn& column : columns_) {
    const bool is_denoted = select_candidate(find_candidates(column.name)) == &column;
    column.view_name = sanitize_text(is_denoted ? column.name : column.get_qualified_name());
    ++count_by_folded_name[fold_case(column.view_name)];
  }
  // All columns of a colliding name get a suffix, so that no spelling of it selects the wrong one.
  std::map<std::string, int> suffix_by_folded_name;
  for (ResultColumn& column : columns_) {
    const std::string folded_name = fold_case(column.view_name);
    if (count_by_folded_name[folded_name] > 1)
      column.view_name += fmt::format("#{}", ++suffix_by_folded_name[folded_name]);
  }
}

const ResultColumn* ResultColumns::find_column(const std::string& name) const {
  std::string bare_name = name;
  Candidates candidates = find_candidates(name);
  if (const std::size_t dot = name.find('.'); candidates.empty() && dot != std::string::npos) {
    bare_name = name.substr(dot + 1);
    candidates = find_candidates(bare_name);
    std::erase_if(candidates, [&](const ResultColumn* column) {
      return column->group != fold_case(name.substr(0, dot));
    });
  }
  if (candidates.empty()) return nullptr;
  const auto is_inexact = [&](const ResultColumn* column) { return column->name != bare_name; };
  if (!std::ranges::all_of(candidates, is_inexact)) std::erase_if(candidates, is_inexact);
  if (const ResultColumn* column = select_candidate(candidates)) return column;
  StringList names;
  for (const ResultColumn* column : candidates) names.push_back(column->get_qualified_name());
  throw InputError(
      fmt::format("the column name '{}' is ambiguous; write {}", name, join(names, " or ")));
}

const ResultColumn& ResultColumns::get_column(const std::string& name,
                                              const std::string& option) const {
  if (const ResultColumn* column = find_column(name)) return *column;
  StringList names;
  for (const ResultColumn& column : columns_) names.push_back(column.name);
  throw FieldError(option,
                   fmt::format("no such column: '{}'{}", name, format_suggestion(name, names)));
}

std::string ResultColumns::make_view_sql() const {
  StringList terms;
  for (const ResultColumn& column : columns_) {
    terms.push_back(column.sql + " AS " + quote_sql(column.view_name, '"'));
    // A name that hides a built-in column is also available in its qualified form.
    if (column.view_name == column.name && find_candidates(column.name).back()->group == "trial" &&
        column.group != "trial")
      terms.push_back(column.sql + " AS " + quote_sql(column.get_qualified_name(), '"'));
  }
  return fmt::format("SELECT {} FROM trials", join(terms));
}

std::string ResultColumns::make_comparable_sql(const ResultColumn& column, bool has_runner) {
  if (column.sql == "state" && !has_runner) return "iif(state = 'running', 'interrupted', state)";
  if (!column.has_unsigned_values) return column.sql;
  // Text sorts after all numbers, and padding it to 20 digits orders it numerically.
  return fmt::format("iif({0}, substr('0' || {1}, -20), {1})", make_unsigned_test_sql(column),
                     column.sql);
}

std::string ResultColumns::resolve_identifiers(const std::string& condition) const {
  // Group 1 is a string literal and group 2 a number. Group 3 is an identifier, which may contain
  // dots, unless it names a function. Comments are matched so that their contents are skipped.
  static const boost::regex token_pattern(
      R"re(--[^\n]*|/\*.*?\*/|('(?:[^']|'')*+')|(\.?\d[\w.]*+)|)re"
      R"re(("(?:[^"]|"")*+"|`(?:[^`]|``)*+`|\[[^\]]*\]|[\w\x80-\xff][\w\x80-\xff.$]*+(?!\s*\())|\w+)re");
  static const boost::regex operand_start(R"((?:\A|\(|\b(?:and|or|not))\s*\z)",
                                          boost::regex::icase);
  static const boost::regex numeric_comparison(R"(\A\s*(?:[<>=!]{1,2}|between|in\s*\()\s*[-+.]*\d)",
                                               boost::regex::icase);
  const bool has_unsigned_values =
      std::ranges::any_of(columns_, &ResultColumn::has_unsigned_values);
  return boost::regex_replace(condition, token_pattern, [&](const boost::smatch& match) {
    if (match[1].matched && boost::regex_search(condition.begin(), match[0].first, operand_start) &&
        boost::regex_search(match[0].second, condition.end(), numeric_comparison)) {
      throw InputError(
          fmt::format("--where: {} is a string, but is compared with a number; write a column name "
                      "in double quotes or without quotes",
                      match.str()));
    }
    if (match[2].matched && has_unsigned_values) return convert_unsigned_literal(match.str());
    if (!match[3].matched) return match.str();
    const std::string name = unquote_identifier(match.str());
    const ResultColumn* column = find_column(name);
    // An unchanged token can still be a keyword, or a column of a subquery's table.
    const bool is_unchanged =
        column == nullptr ||
        (fold_case(column->view_name) == fold_case(name) && name.find('.') == std::string::npos);
    return is_unchanged ? match.str() : quote_sql(column->view_name, '"');
  });
}

std::string ResultColumns::make_filter_sql(const std::string& condition, bool has_runner) const {
  StringList terms;
  for (const ResultColumn& column : columns_) {
    terms.push_back(make_comparable_sql(column, has_runner) + " AS " +
                    quote_sql(column.view_name, '"'));
  }
  // The newline ends any `--` comment in the condition.
  return fmt::format("SELECT \"#\" FROM (SELECT number AS \"#\", {} FROM trials) WHERE ({}\n)",
                     join(terms), resolve_identifiers(condition));
}

std::string ResultColumns::format_view_hint(const std::string& name) const {
  StringList view_names;
  for (const ResultColumn& column : columns_) {
    if (contains({fold_case(column.name), fold_case(column.get_qualified_name())}, fold_case(name)))
      view_names.push_back(quote_sql(column.view_name, '"'));
  }
  return view_names.empty() ? "" : "; in the view `results`, write " + join(view_names, " or ");
}

}  // namespace lehr
