// ResultColumns: the names by which SQL and the options of `lehr trials` refer to a trial's
// built-in fields, parameters and metrics.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/text.h"

namespace lehr {

/// Returns the SQL expression for `key` of the JSON object in `column`.
std::string make_extract_sql(std::string_view column, const std::string& key);

struct ResultColumn {
  std::string group;  ///< "trial" for a built-in column, "params" or "metrics".
  std::string name;
  std::string sql;  ///< An expression over the `trials` view.
  /// Set for a parameter with integers above 2^63 - 1. SQLite would round them, so they are text.
  bool has_unsigned_values = false;
  std::string view_name;  ///< Unique ignoring case, as SQL requires.

  std::string get_qualified_name() const { return group + '.' + name; }
};

/// GROUP.NAME always denotes one column. NAME alone denotes a parameter before a metric, and either
/// before a built-in column, except that `number`, `state` and `value` are then ambiguous.
class ResultColumns {
 public:
  /// `space` is the `space` section of the study's definition.
  ResultColumns(const StringList& builtin_names, const Json& space, const StringList& metric_names);

  /// Returns null if there is no such column. Ignores case unless a name matches exactly. Throws
  /// InputError if `name` is ambiguous.
  const ResultColumn* find_column(const std::string& name) const;
  /// Like find_column(), but throws FieldError for `option` if there is no such column.
  const ResultColumn& get_column(const std::string& name, const std::string& option) const;

  /// Returns the SELECT statement of the `results` view.
  std::string make_view_sql() const;
  /// Returns a SELECT of the numbers, as column "#", of the trials that satisfy `condition`.
  /// Without `has_runner`, the state `running` reads as `interrupted`.
  std::string make_filter_sql(const std::string& condition, bool has_runner) const;
  /// Returns an expression over the `trials` view that compares and sorts as `column` should.
  static std::string make_comparable_sql(const ResultColumn& column, bool has_runner);
  /// Returns a suffix for an error message that lists the view's columns for `name`, if any.
  std::string format_view_hint(const std::string& name) const;

 private:
  using Candidates = std::vector<const ResultColumn*>;

  /// Returns the columns whose name equals `name`, ignoring case, in order of precedence.
  Candidates find_candidates(const std::string& name) const;
  void assign_view_names();
  std::string resolve_identifiers(const std::string& condition) const;

  std::vector<ResultColumn> columns_;
  std::multimap<std::string, std::size_t> indices_by_folded_name_;
};

}  // namespace lehr
