#include "studies/config/objective.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "studies/backend/trial_backend.h"

namespace lehr {
namespace {

constexpr std::size_t kMaxObjectiveCount = 8;

/// The names in the order of Goal, followed by their British spellings.
StringList get_goal_names() { return {"minimize", "maximize", "minimise", "maximise"}; }

Objective parse_objective(const Field& field, const BackendTraits& traits) {
  field.check_keys({"metric", "goal"});
  Objective objective{traits.default_metric};
  if (field["metric"].is_present()) objective.metric = field["metric"].as_string();
  if (traits.has_builtin_metrics) objective.metric = fold_case(objective.metric);
  if (traits.has_builtin_metrics && !field["goal"].is_present()) {
    objective.goal =
        contains(traits.maximized_metrics, objective.metric) ? Goal::maximize : Goal::minimize;
  } else {
    objective.goal = static_cast<Goal>(field["goal"].as_enum_index(get_goal_names()) % 2);
  }
  return objective;
}

}  // namespace

std::optional<double> find_metric(const Json& metrics, const std::string& metric) {
  const auto entry = metrics.find(metric);
  if (entry == metrics.end() || !entry->is_number()) return std::nullopt;
  const double value = *entry;
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::optional<double> Objective::extract_value(const Json& metrics) const {
  const bool uses_only_entry = metric == kDefaultMetric && metrics.size() == 1;
  return find_metric(metrics, uses_only_entry ? metrics.begin().key() : metric);
}

std::optional<double> Objective::extract_loss(const Json& metrics) const {
  const std::optional<double> value = extract_value(metrics);
  return value ? std::optional(to_loss(goal, *value)) : std::nullopt;
}

std::string Objective::get_goal_name() const {
  return get_goal_names()[static_cast<std::size_t>(goal)];
}

std::vector<Objective> parse_objectives(const Field& field, const BackendTraits& traits) {
  if (!field.get_json().is_array()) return {parse_objective(field, traits)};
  const std::size_t count = field.get_json().size();
  if (count == 0 || count > kMaxObjectiveCount) {
    field.throw_error(
        fmt::format("has {} objectives, expected 1 to {}", count, kMaxObjectiveCount));
  }
  std::vector<Objective> objectives;
  for (const Field& item : field.get_items()) {
    const Objective objective = parse_objective(item, traits);
    if (std::ranges::count(objectives, objective.metric, &Objective::metric) > 0) {
      item.throw_error(fmt::format(
          "duplicate metric '{:.60}'; each objective needs a different metric", objective.metric));
    }
    objectives.push_back(objective);
  }
  return objectives;
}

Json to_json(const std::vector<Objective>& objectives) {
  Json items;
  for (const Objective& objective : objectives) {
    items.push_back({{"metric", objective.metric}, {"goal", objective.get_goal_name()}});
  }
  return items.size() == 1 ? items[0] : items;
}

std::vector<double> compute_losses(const Json& metrics, const std::vector<Objective>& objectives) {
  std::vector<double> losses;
  losses.reserve(objectives.size());
  for (const Objective& objective : objectives)
    losses.push_back(objective.extract_loss(metrics).value_or(0));
  return losses;
}

MetricLimit::MetricLimit(const Field& field) : text_(field.as_string()) {
  const std::string_view text = text_;
  const std::size_t operator_index = std::min(text.find_first_of("<>"), text.size());
  is_upper_bound_ = text.substr(operator_index).starts_with('<');
  std::string_view bound_text = text.substr(std::min(operator_index + 1, text.size()));
  is_strict_ = !bound_text.starts_with('=');
  if (!is_strict_) bound_text.remove_prefix(1);
  metric_ = trim(text.substr(0, operator_index));
  const std::optional<double> bound = parse_number(trim(bound_text));
  if (metric_.empty() || !bound || !std::isfinite(*bound)) {
    field.throw_error(fmt::format(
        "invalid limit '{:.60}'; expected a metric, an operator (<=, <, >= or >) and a number, "
        "such as 'parameters <= 50000'",
        text));
  }
  bound_ = *bound;
}

std::optional<double> MetricLimit::compute_violation(const Json& metrics) const {
  const std::optional<double> value = find_metric(metrics, metric_);
  if (!value) return std::nullopt;
  // asinh is logarithmic for large arguments, and defined at and below 0.
  const auto to_log_scale = [&](double x) {
    return std::asinh(std::clamp(bound_ == 0 ? x : x / std::abs(bound_) * 30, -1e30, 1e30));
  };
  const double distance = std::abs(to_log_scale(*value) - to_log_scale(bound_));
  const bool is_satisfied = *value == bound_ ? !is_strict_ : (*value < bound_) == is_upper_bound_;
  return is_satisfied ? -distance : std::max(distance, std::numeric_limits<double>::min());
}

}  // namespace lehr
