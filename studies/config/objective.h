// The objectives that a study optimizes, and the limits (outcome constraints) on its metrics.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "optimizer/optimizer.h"

namespace lehr {

struct BackendTraits;

/// Returns `metrics[metric]` if it is a finite number, otherwise std::nullopt.
std::optional<double> find_metric(const Json& metrics, const std::string& metric);

struct Objective {
  /// The metric name of a user's program when `objective.metric` is not set.
  static constexpr const char* kDefaultMetric = "value";

  std::string metric = kDefaultMetric;
  Goal goal = Goal::minimize;

  /// Returns find_metric() for `metric`. If `metric` is kDefaultMetric and `metrics` has exactly
  /// one entry, that entry is used whatever its name.
  std::optional<double> extract_value(const Json& metrics) const;
  /// Returns extract_value() converted to a loss, for which lower is better.
  std::optional<double> extract_loss(const Json& metrics) const;

  /// Returns "minimize" or "maximize".
  std::string get_goal_name() const;
};

/// Parses the `objective` section: one objective, or a list of them. `traits` supplies the default
/// metric and goal. Throws FieldError.
std::vector<Objective> parse_objectives(const Field& field, const BackendTraits& traits);
/// The inverse of parse_objectives().
Json to_json(const std::vector<Objective>& objectives);

/// Returns the loss for each objective, or 0 for a missing metric. A complete run has none missing.
std::vector<double> compute_losses(const Json& metrics, const std::vector<Objective>& objectives);

/// An item of `limits`: a bound on a metric, such as `parameters <= 50000`.
class MetricLimit {
 public:
  /// Throws FieldError.
  explicit MetricLimit(const Field& field);

  const std::string& get_metric() const { return metric_; }
  /// Returns the limit as it is written in the study file.
  const std::string& get_text() const { return text_; }

  /// Returns a signed distance from the bound that is positive if and only if the limit is
  /// violated. Its magnitude grows like the logarithm of the metric's ratio to the bound. Returns
  /// std::nullopt if the metric is missing or not finite.
  std::optional<double> compute_violation(const Json& metrics) const;

 private:
  std::string text_;
  std::string metric_;
  double bound_ = 0;
  bool is_upper_bound_ = true;
  bool is_strict_ = false;
};

}  // namespace lehr
