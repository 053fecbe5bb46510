#include "studies/backend/outcome.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "studies/backend/trial_backend.h"
#include "studies/config/metric_text.h"
#include "studies/protocol/protocol.h"

namespace lehr {
namespace {

constexpr std::uintmax_t kMaxResultFileBytes = 16 << 20;

/// Returns the failure for `metrics` that has no finite number for `metric`.
Outcome make_metric_failure(const std::string& metric, const Json& metrics) {
  Outcome outcome{.state = RunState::failed, .metrics = metrics};
  const bool is_unnamed = metric == Objective::kDefaultMetric && metrics.size() == 1;
  if (is_unnamed || metrics.contains(metric)) {
    const std::string subject = is_unnamed ? "the result" : fmt::format("metric '{}'", metric);
    Json& value = is_unnamed ? outcome.metrics.front() : outcome.metrics[metric];
    if (value.is_null() || value.is_number()) {
      outcome.code = OutcomeCode::non_finite;
      outcome.message = subject + " is NaN or infinite";
    } else {
      outcome.code = OutcomeCode::invalid_output;
      outcome.message =
          fmt::format("{} is {}, expected a number: '{:.200}'", subject,
                      value.is_array() ? "an array" : "not numeric", to_display_string(value));
      value = nullptr;
    }
  } else if (metrics.empty()) {
    outcome.code = OutcomeCode::missing_metric;
    outcome.message = "the program reported no result";
  } else {
    outcome.code = OutcomeCode::missing_metric;
    outcome.message = fmt::format(
        "metric '{}' is missing: the program reported {:.200}; use one of these in the study file",
        metric, join(Field(metrics).get_keys()));
  }
  return outcome;
}

/// Adds every value under `value` that is not an object to `leaves`.
void flatten_object(const Json& value, const std::string& name, Json& leaves) {
  if (!value.is_object()) {
    leaves[name] = value;
    return;
  }
  for (const auto& [key, child] : value.items())
    flatten_object(child, name.empty() ? key : fmt::format("{}.{}", name, key), leaves);
}

/// Converts the required metrics that are numbers in text form.
Json parse_required_metrics(const Study& study, Json metrics) {
  for (const auto& [name, value] : metrics.items()) {
    if (!value.is_string() || !is_required_metric(study, name, metrics)) continue;
    if (const std::optional<double> number = parse_metric(value.get<std::string>()))
      value = to_metric_value(*number);
  }
  return metrics;
}

void set_limit_violation(Outcome& outcome, const std::string& limit_text) {
  outcome.violates_limit = true;
  outcome.code = OutcomeCode::limit_violated;
  outcome.message = "violates the limit " + limit_text;
}

}  // namespace

Json normalize_metrics(const Study& study, Json metrics) {
  if (metrics.is_object()) {
    const auto is_object = [](const Json& value) { return value.is_object(); };
    if (study.backend->get_traits().has_builtin_metrics || std::ranges::none_of(metrics, is_object))
      return unwrap_metrics(std::move(metrics));
    Json leaves = Json::object();
    flatten_object(metrics, "", leaves);
    return unwrap_metrics(std::move(leaves));
  }
  metrics = unwrap_metrics(std::move(metrics));
  const std::vector<Objective>& objectives = study.objectives;
  if (!metrics.is_array() || metrics.size() != objectives.size())
    return {{objectives.front().metric, metrics}};
  Json named = Json::object();
  for (std::size_t i = 0; i < objectives.size(); ++i) named[objectives[i].metric] = metrics[i];
  return unwrap_metrics(std::move(named));
}

std::optional<double> compute_constraint_violation(const Json& metrics) {
  std::optional<double> largest;
  for (const auto& [name, value] : metrics.items()) {
    if (!name.starts_with(kConstraintPrefix) || !value.is_number()) continue;
    const double violation = std::asinh(std::clamp(value.get<double>(), -1e30, 1e30));
    largest = std::max(largest.value_or(violation), violation);
  }
  return largest;
}

bool is_required_metric(const Study& study, const std::string& name, const Json& metrics) {
  const auto is_objective = [&](const Objective& objective) {
    return objective.metric == name ||
           (objective.metric == Objective::kDefaultMetric && metrics.size() == 1);
  };
  return std::ranges::any_of(study.objectives, is_objective) ||
         std::ranges::count(study.limits, name, &MetricLimit::get_metric) > 0;
}

Outcome make_outcome(const Study& study, const Json& reported_metrics) {
  const Json metrics = parse_required_metrics(study, reported_metrics);
  for (const Objective& objective : study.objectives) {
    if (objective.extract_value(metrics)) continue;
    Outcome failure = make_metric_failure(objective.metric, metrics);
    if (const Json value = metrics.value(objective.metric, Json());
        value.is_array() && study.objectives.size() > 1) {
      failure.message += fmt::format("; an array needs one item for each of the {} objectives",
                                     study.objectives.size());
    }
    return failure;
  }
  Outcome outcome{.state = RunState::complete,
                  .value = study.get_primary_objective().extract_value(metrics),
                  .metrics = metrics};
  for (const MetricLimit& limit : study.limits) {
    const std::optional<double> violation = limit.compute_violation(metrics);
    if (!violation) return make_metric_failure(limit.get_metric(), metrics);
    if (*violation > 0) set_limit_violation(outcome, limit.get_text());
  }
  for (const auto& [name, value] : metrics.items()) {
    if (!name.starts_with(kConstraintPrefix)) continue;
    if (!find_metric(metrics, name)) return make_metric_failure(name, metrics);
    if (value > 0) set_limit_violation(outcome, name + " <= 0");
  }
  return outcome;
}

Json read_metrics_file(const fs::path& path, const Study& study) {
  const std::string& objective_metric = study.get_primary_objective().metric;
  const std::string text = read_text_file(path, kMaxResultFileBytes);
  Json leaves = Json::object();
  try {
    const Json result = parse_message(text);
    flatten_object(result, result.is_object() ? "" : objective_metric, leaves);
  } catch (const InputError& error) {
    // Such as `.5` or `tensor([0.5])`.
    if (const std::optional<double> number = parse_metric(text))
      return {{objective_metric, to_metric_value(*number)}};
    throw InputError(
        fmt::format("cannot parse `result.file`: {}: '{:.200}'", error.what(), trim(text)));
  }
  Json metrics = Json::object();
  for (const auto& [name, leaf] : leaves.items()) {
    const Json value = unwrap_metrics(leaf);
    // An array of one integer is more often a setting, such as a shape, than a metric.
    if (leaf.is_number() || leaf.is_null() || value.is_number_float() ||
        is_required_metric(study, name, leaves))
      metrics[name] = value;
  }
  return metrics;
}

}  // namespace lehr
