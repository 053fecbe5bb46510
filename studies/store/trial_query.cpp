// The StudyReader methods that generate SQL from a study's parameter and metric names: the
// `results` view, trial filters and sort orders.
#include <fmt/format.h>

#include <boost/regex.hpp>

#include "studies/backend/trial_backend.h"
#include "studies/store/study_reader.h"

namespace lehr {
namespace {

/// Returns the direction that sorts the best value first.
std::string_view get_sort_direction(const Objective& objective) {
  return objective.goal == Goal::minimize ? "ASC" : "DESC";
}

}  // namespace

StringList StudyReader::read_metric_names() {
  StringList names{read_study().get_primary_objective().metric};
  const char* sql = "SELECT DISTINCT key FROM runs, json_each(metrics) LIMIT ?";
  for (const Json& row : database_.run_statement(sql, {kMaxMetricColumns}).rows) {
    if (to_display_string(row[0]) != names[0]) names.push_back(to_display_string(row[0]));
  }
  return names;
}

Json StudyReader::read_parameter_definitions() {
  const StudyRecord study = read_study();
  if (!study.is_dynamic()) return Field(study.definition)["space"].get_json();
  Json space = Json::object();
  // With min(), the other columns are those of the row that has the minimum.
  const char* sql =
      "SELECT key, value, min(trial) FROM proposals, json_each(distributions) "
      "GROUP BY key ORDER BY min(trial), id LIMIT ?";
  for (const Json& row : database_.run_statement(sql, {kMaxParameterColumns}).rows)
    space[to_display_string(row[0])] = Json::parse(to_display_string(row[1]));
  return space;
}

ResultColumns StudyReader::make_result_columns(const Json& space, StringList metric_names) {
  // An objective named `value` is the built-in column.
  if (metric_names.front() == "value") metric_names.erase(metric_names.begin());
  return {database_.run_statement("SELECT * FROM trials LIMIT 0").columns, space, metric_names};
}

ResultColumns StudyReader::read_result_columns() {
  return make_result_columns(read_parameter_definitions(), read_metric_names());
}

StudyReader::ViewNames StudyReader::create_results_view() {
  const Json space = read_parameter_definitions();
  StringList metric_names = read_metric_names();
  database_.execute_script("DROP VIEW IF EXISTS results; CREATE VIEW results AS " +
                           make_result_columns(space, metric_names).make_view_sql());
  return {Field(space).get_keys(), std::move(metric_names)};
}

ResultTable StudyReader::run_user_query(const std::string& sql) try {
  return database_.run_user_query(sql);
} catch (const InputError& error) {
  static const boost::regex pattern(R"re(.*no such column: "?([^"]+).*)re");
  boost::cmatch match;
  if (!boost::regex_match(error.what(), match, pattern)) throw;
  throw InputError(error.what() + read_result_columns().format_view_hint(match.str(1)));
}

std::string StudyReader::make_order_sql(const TrialQuery& query, const ResultColumns& columns) {
  const std::string eligible_first =
      "state != 'complete', set_aside IS NOT NULL, breaks_limit, value IS NULL, ";
  if (query.sort_key.empty())
    return query.max_count ? eligible_first + get_ranking_sql() : "number";
  const ResultColumn& column = columns.get_column(query.sort_key, "--sort");
  const std::vector<Objective> objectives = read_study().objectives;
  const auto objective = column.group == "metrics"
                             ? std::ranges::find(objectives, column.name, &Objective::metric)
                             : objectives.end();
  if (column.get_qualified_name() == "trial.value" || objective == objectives.begin())
    return eligible_first + get_ranking_sql();
  if (objective != objectives.end())
    return fmt::format("{}{} {}", eligible_first, column.sql, get_sort_direction(*objective));
  return ResultColumns::make_comparable_sql(column, has_runner_) + " NULLS LAST";
}

std::vector<Trial> StudyReader::read_trials(const TrialQuery& query) {
  const bool has_names = !query.where.empty() || !query.sort_key.empty();
  if (!has_names && !query.max_count && !query.is_pareto_only) return read_trials();
  const ResultColumns columns = has_names ? read_result_columns() : ResultColumns({}, Json(), {});
  std::string front_sql;
  if (query.is_pareto_only) {
    StringList numbers;
    for (const Trial& trial : read_pareto_front())
      numbers.push_back(std::to_string(trial.get_number()));
    front_sql = fmt::format("WHERE number IN ({})", join(numbers));
  }
  // Unlike a subquery in WHERE, a joined one cannot refer to the outer query's built-in columns.
  const std::string filter_sql =
      query.where.empty() ? ""
                          : fmt::format("JOIN ({}) ON number = \"#\"",
                                        columns.make_filter_sql(query.where, has_runner_));
  const ResultTable matches = database_.run_user_query(
      fmt::format("SELECT number FROM trials {} {} ORDER BY {}, number LIMIT {}", filter_sql,
                  front_sql, make_order_sql(query, columns), query.max_count.value_or(-1)));
  std::vector<Trial> trials;
  for (const Json& row : matches.rows) {
    if (auto trial = find_trial(row[0])) trials.push_back(std::move(*trial));
  }
  return trials;
}

std::string StudyReader::get_ranking_sql() {
  if (!ranking_sql_.empty()) return ranking_sql_;
  const StudyRecord study = read_study();
  StringList terms;
  for (const Objective& objective : study.objectives) {
    const std::string value =
        terms.empty() ? "value" : make_extract_sql("metrics", objective.metric);
    terms.push_back(fmt::format("{} {}", value, get_sort_direction(objective)));
  }
  for (const Objective& tie_breaker : get_backend_traits(study.program_kind).tie_breakers) {
    terms.push_back(fmt::format("{} {} NULLS LAST", make_extract_sql("metrics", tie_breaker.metric),
                                get_sort_direction(tie_breaker)));
  }
  ranking_sql_ = join(terms);
  return ranking_sql_;
}

}  // namespace lehr
