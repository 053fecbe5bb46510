#include "tools/report/data.h"

#include <algorithm>
#include <span>

#include "base/index_sampling.h"
#include "integration/study_results.h"
#include "studies/analysis/json_records.h"
#include "studies/analysis/study_analysis.h"
#include "tools/report/disclosure.h"

namespace lehr {
namespace {

constexpr std::size_t kMaxCellCount = 3'000'000;
// An allowance for the columns of the trial table that are not parameters.
constexpr std::size_t kExtraColumnCount = 20;
constexpr std::size_t kMaxMetricCount = 24;
// With more trials, the table's numbers are rounded to six significant digits.
constexpr std::size_t kMaxFullPrecisionTrials = 5000;
constexpr int kMaxDetailedTrials = 400;
constexpr std::size_t kMaxStepCount = 100;
constexpr std::size_t kMaxFailureGroups = 20;
constexpr std::size_t kMaxDisplayedMessageBytes = 400;
constexpr std::size_t kMaxContourParameters = 4;
constexpr int kContourResolution = 24;

Json round_float(const Json& value) {
  return value.is_number_float() ? Json(round_to_digits(value, 6)) : value;
}

/// A null cell denotes an inactive parameter, so the value null is encoded as `{"null": true}`.
Json encode_parameter_cell(const Json& params, const std::string& name) {
  const auto value = params.find(name);
  if (value == params.end()) return {};
  return value->is_null() ? Json{{"null", true}} : *value;
}

/// Returns about `max_count` trials and the Pareto front, ordered by number.
std::vector<Trial> read_table_trials(StudyReader& reader, int max_count,
                                     const std::vector<Trial>& pareto_front) {
  std::vector<Trial> trials = reader.sample_trials(max_count);
  const auto sample_size = std::ssize(trials);
  for (const int i : sample_indices_with_last(pareto_front.size(), max_count)) {
    if (!std::ranges::binary_search(trials.begin(), trials.begin() + sample_size,
                                    pareto_front[i].get_number(), {}, &Trial::get_number))
      trials.push_back(pareto_front[i]);
  }
  if (std::ssize(trials) > sample_size) std::ranges::sort(trials, {}, &Trial::get_number);
  return trials;
}

/// Returns the trial table in column-major form: one array for each attribute (under `own`),
/// parameter and metric.
Json make_trial_columns(const std::vector<Trial>& trials, const StringList& parameter_names,
                        const std::vector<Objective>& objectives) {
  const auto make_column = [&](const std::function<Json(const Trial&)>& get_cell) {
    Json column = Json::array();
    const bool should_round = trials.size() > kMaxFullPrecisionTrials;
    for (const Trial& trial : trials)
      column.push_back(should_round ? round_float(get_cell(trial)) : get_cell(trial));
    return column;
  };
  Json attributes;
  const auto add_attribute = [&](const char* key, const auto& get_cell) {
    attributes[key] = make_column(get_cell);
  };
  add_attribute("number", [](const Trial& t) { return t.get_number(); });
  add_attribute("state", [](const Trial& t) { return get_enum_name(t.run.outcome.state); });
  add_attribute("value", [](const Trial& t) { return to_json_or_null(t.run.outcome.value); });
  add_attribute("message", [](const Trial& t) {
    return t.run.outcome.message.substr(0, kMaxDisplayedMessageBytes);
  });
  add_attribute("breaks_limit",
                [](const Trial& t) { return t.run.outcome.violates_limit ? 1 : 0; });
  add_attribute("set_aside",
                [](const Trial& t) { return t.exclusion ? t.exclusion->message : ""; });
  add_attribute("seed", [](const Trial& t) { return t.run.seed; });
  add_attribute("worker", [](const Trial& t) { return t.run.worker_index; });
  add_attribute("started", [](const Trial& t) { return t.run.start_seconds; });
  add_attribute("seconds", [](const Trial& t) { return t.run.duration_seconds; });
  add_attribute("parent", [](const Trial& t) { return to_json_or_null(t.parent); });
  add_attribute("temperature", [](const Trial& t) { return to_json_or_null(t.temperature); });
  add_attribute("accepted", [](const Trial& t) { return to_json_or_null(t.accepted); });

  Json params = Json::object();
  for (const std::string& name : parameter_names) {
    params[name] =
        make_column([&](const Trial& t) { return encode_parameter_cell(t.params, name); });
  }

  Json metrics = Json::object();
  for (const Objective& objective : std::span(objectives).subspan(1)) {
    metrics[objective.metric] = make_column([&](const Trial& t) {
      return to_json_or_null(objective.extract_value(t.run.outcome.metrics));
    });
  }
  for (const Trial& trial : trials) {
    for (const auto& [name, value] : trial.run.outcome.metrics.items()) {
      if (metrics.size() >= kMaxMetricCount || !value.is_number() || metrics.contains(name))
        continue;
      metrics[name] = make_column([&](const Trial& t) {
        return to_json_or_null(find_metric(t.run.outcome.metrics, name));
      });
    }
  }
  return {{"own", std::move(attributes)},
          {"params", std::move(params)},
          {"metrics", std::move(metrics)}};
}

/// Groups the failed trials by FailureKey, largest group first.
Json group_failures(const std::vector<Trial>& trials) {
  std::map<FailureKey, Json> groups_by_key;
  for (const Trial& trial : trials) {
    const Outcome& outcome = trial.run.outcome;
    if (outcome.state != RunState::failed) continue;
    Json& group = groups_by_key[make_failure_key(outcome.code, outcome.message)];
    if (group.is_null()) {
      group = {{"count", 0},
               {"first", trial.get_number()},
               {"message", outcome.message.substr(0, kMaxDisplayedMessageBytes)}};
    }
    group["count"] = group["count"].get<int>() + 1;
  }
  std::vector<Json> groups;
  groups.reserve(groups_by_key.size());
  for (auto& [key, group] : groups_by_key) groups.push_back(std::move(group));
  std::ranges::stable_sort(groups, std::greater(),
                           [](const Json& group) { return group["count"].get<int>(); });
  groups.resize(std::min(groups.size(), kMaxFailureGroups));
  return groups;
}

/// Returns the learning curve and log tail of a sample of the trials, and of the first trial of
/// each failure group.
Json read_trial_details(StudyReader& reader, const Json& failure_groups,
                        const DisclosurePolicy& policy) {
  std::vector<int> trial_numbers;
  for (const Trial& trial : reader.sample_trials(kMaxDetailedTrials))
    trial_numbers.push_back(trial.get_number());
  for (const Json& group : failure_groups) trial_numbers.push_back(group["first"]);
  Json details = Json::array();
  for (const int number : trial_numbers) {
    const std::vector<Step> steps = reader.read_steps({number});
    Json detail{{"number", number}, {"steps", Json::array()}, {"values", Json::array()}};
    for (const int i : sample_indices_with_last(steps.size(), kMaxStepCount)) {
      detail["steps"].push_back(steps[i].step);
      detail["values"].push_back(round_float(to_json_or_null(steps[i].value)));
    }
    const fs::path log_path = get_log_path(get_run_directory(reader.get_directory(), {number}));
    if (const std::optional<std::string> log = policy.read_log_tail(log_path)) detail["log"] = *log;
    details.push_back(std::move(detail));
  }
  return details;
}

/// Returns the model's predictions on a grid over `x` and `y`, with the other parameters fixed at
/// `best_point`.
Json compute_contour(const ImportanceModel& model, const Space& space, const Point& best_point,
                     const Parameter& x, const Parameter& y) {
  // Returns the distinct grid coordinates, and appends their parameter values to `values`.
  const auto make_ticks = [&](const Parameter& parameter, Json& values) {
    const Domain& domain = space.get_axes()[parameter.axis].domain;
    std::vector<double> coordinates;
    for (int i = 0; i < kContourResolution; ++i) {
      const double coordinate = domain.from_unit(i / (kContourResolution - 1.0));
      if (!coordinates.empty() && coordinates.back() == coordinate) continue;
      coordinates.push_back(coordinate);
      values.push_back(round_float(domain.decode_coordinate(coordinate)));
    }
    return coordinates;
  };
  Json contour{{"x", x.name}, {"y", y.name}};
  const std::vector<double> x_coordinates = make_ticks(x, contour["xs"]);
  for (const double y_coordinate : make_ticks(y, contour["ys"])) {
    std::vector<Point> points(x_coordinates.size(), best_point);
    for (std::size_t i = 0; i < points.size(); ++i) {
      points[i][x.axis] = x_coordinates[i];
      points[i][y.axis] = y_coordinate;
    }
    Json& row = contour["z"].emplace_back();
    for (const double prediction : model.predict(points)) row.push_back(round_float(prediction));
  }
  return contour;
}

/// Returns the parameter importances, and a contour for each pair of the most important ordered
/// parameters that are active in `best`. Returns null if the study has no importance model.
Json make_importance_data(const StudyAnalysis& analysis, const Json& best) {
  const std::optional<ImportanceModel>& model = analysis.get_importance_model();
  if (!model) return {};
  Json data{{"quality", model->get_r_squared()},
            {"trials", model->get_trial_count()},
            {"shares", analysis.get_importances()},
            {"contours", Json::array()}};
  const Space& space = analysis.get_space();
  const std::optional<Point> best_point =
      best.is_null() ? std::nullopt : space.encode_with_defaults(best["params"]);
  if (!best_point) return data;
  std::multimap<double, const Parameter*, std::greater<>> ranked;
  for (std::size_t i = 0; i < space.get_parameters().size(); ++i) {
    const Parameter& parameter = space.get_parameters()[i];
    const Domain& domain = space.get_axes()[parameter.axis].domain;
    if (!parameter.is_list && domain.kind != Domain::Kind::choice && domain.count_values() > 1 &&
        (*best_point)[parameter.axis] != kInactive)
      ranked.emplace(analysis.get_importances()[i], &parameter);
  }
  while (ranked.size() > kMaxContourParameters) ranked.erase(std::prev(ranked.end()));
  for (auto y = ranked.begin(); y != ranked.end(); ++y) {
    for (auto x = ranked.begin(); x != y; ++x) {
      data["contours"].push_back(
          compute_contour(*model, space, *best_point, *x->second, *y->second));
    }
  }
  return data;
}

Json make_parameter_data(const Space& space) {
  Json parameters = Json::array();
  for (const Parameter& parameter : space.get_parameters()) {
    const Domain& domain = space.get_axes()[parameter.axis].domain;
    parameters.push_back({{"name", parameter.name},
                          {"is_range", !parameter.is_list && domain.is_range()},
                          {"log", domain.is_log_scale},
                          {"values", domain.values}});
  }
  return parameters;
}

}  // namespace

Json build_report_data(StudyReader& reader, bool include_logs) {
  const StudyRecord study = reader.read_study();
  const StudyAnalysis analysis(reader);
  StringList parameter_names;
  for (const Parameter& parameter : analysis.get_space().get_parameters())
    parameter_names.push_back(parameter.name);
  const DisclosurePolicy policy(reader, include_logs);
  const std::vector<Trial> pareto_front = reader.read_pareto_front();
  std::vector<Trial> trials = read_table_trials(
      reader, static_cast<int>(kMaxCellCount / (parameter_names.size() + kExtraColumnCount)),
      pareto_front);
  for (Trial& trial : trials) policy.filter_outcome(trial.run.outcome);
  Json best = make_best_summary(reader);
  policy.filter_best_record(best);
  const Json failure_groups = group_failures(trials);
  const ResultTable repeats = reader.run_user_query(
      "SELECT trial, worker, started, seconds FROM runs WHERE repeat > 0 LIMIT 1000");
  ResultTable changes = reader.run_user_query("SELECT trial, text FROM changes LIMIT 200");
  for (Json& row : changes.rows) row[1] = policy.filter_change(row[1]);
  Json data{{"status", make_status_record(reader, best)},
            {"best", best},
            {"objectives", Field(study.definition)["objective"].get_json()},
            {"advice", analysis.get_recommendations()},
            {"parameters", make_parameter_data(analysis.get_space())},
            {"influence", make_importance_data(analysis, best)},
            {"failures", failure_groups},
            {"details", read_trial_details(reader, failure_groups, policy)},
            {"improvements", Json::array()},
            {"front", Json::array()},
            {"repeats", repeats.rows},
            {"changes", changes.rows}};
  for (const auto& [trial, finished_count, elapsed_seconds, value] : analysis.get_improvements())
    data["improvements"].push_back({trial, elapsed_seconds, value});
  for (const Trial& trial : pareto_front) data["front"].push_back(trial.get_number());
  if (best.contains("test"))
    data["classes"] = reader.read_selected_runs().back().test_evaluation.value("portraits", Json());
  data["trials"] = make_trial_columns(trials, parameter_names, study.objectives);
  return data;
}

}  // namespace lehr
