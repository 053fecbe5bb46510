#include "optimizer/surrogate_model.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "optimizer/expected_improvement.h"
#include "optimizer/output_warping.h"
#include "optimizer/penalties.h"
#include "optimizer/ranking.h"

namespace lehr {
namespace {

using Eigen::ArrayXf;
using Eigen::Index;

// Added to every duration. Shorter durations are dominated by timing noise and by the optimizer's
// own time per proposal.
constexpr double kDurationOffsetSeconds = 0.005;
// The surrogate is fitted to points that it selected, so it underestimates its uncertainty. Its
// standard deviation is scaled by a factor that decreases from this value to 1 as the chain cools.
constexpr double kMaxStddevScale = 3;
// Each pending point dampens that factor, because pending points already force exploration.
constexpr double kScaleDampingPerPendingPoint = 0.1;
// The acquisition value is divided by cost^exponent. The exponent decreases from this value to 0 as
// the chain cools. Under a trial budget it reaches 0 halfway, so the second half ignores cost.
constexpr double kMaxCostExponent = 0.7;
// The failure model expects much noise: failures that no region explains are fitted as noise, and
// then lower the acquisition value everywhere alike.
constexpr float kFailureLogNoisePrior = -2;
// The probability of not failing is raised to this power, because the objective's model
// extrapolates optimistically into a failing region.
constexpr float kFailureExponent = 2;

double to_log_seconds(double seconds) { return std::log(seconds + kDurationOffsetSeconds); }

/// Returns for each trial whether it has no usable losses, or one of them is a penalty.
std::vector<bool> find_failed_trials(std::span<const Observation> trials,
                                     const OptimizerOptions& options) {
  std::vector<bool> is_failed;
  std::vector<std::vector<double>> losses;  // By objective.
  for (const Observation& trial : trials) {
    const TrialResult& result = trial.result;
    is_failed.push_back(result.losses.empty() ||
                        (result.is_forecast && !options.is_enabled(AnnealComponent::forecasts)));
    if (is_failed.back()) continue;
    losses.resize(result.losses.size());
    for (std::size_t i = 0; i < losses.size(); ++i) losses[i].push_back(result.losses[i]);
  }
  for (std::size_t objective = 0; objective < losses.size(); ++objective) {
    const PenaltyDetector penalties(std::move(losses[objective]));
    for (std::size_t i = 0; i < trials.size(); ++i)
      is_failed[i] = is_failed[i] || penalties.is_penalty(trials[i].result.losses[objective]);
  }
  return is_failed;
}

/// Converts one objective's losses to GP targets. A failed trial has none if the failure model
/// covers it, and otherwise the worst one.
TrialValues compute_targets(std::span<const Observation> trials, std::size_t objective,
                            const OptimizerOptions& options) {
  const std::vector<bool> is_failed = find_failed_trials(trials, options);
  TrialValues targets(trials.size());
  for (std::size_t i = 0; i < trials.size(); ++i) {
    if (!is_failed[i]) targets[i] = trials[i].result.losses[objective];
  }
  const std::vector<double> values =
      options.is_enabled(AnnealComponent::warp) ? warp_losses(targets) : normalize_losses(targets);
  for (std::size_t i = 0; i < trials.size(); ++i) {
    if (!is_failed[i] || !options.is_enabled(AnnealComponent::feasibility)) targets[i] = values[i];
  }
  return targets;
}

}  // namespace

void SurrogateModel::fit_models(const SurrogateData& data,
                                std::optional<double> remaining_seconds) {
  stddev_scale_ = std::pow(
      kMaxStddevScale,
      data.cooling_fraction /
          (1 + kScaleDampingPerPendingPoint * static_cast<double>(data.pending_points.size())));
  if (!options_->is_enabled(AnnealComponent::doubt)) stddev_scale_ = 1;
  cost_exponent_ = static_cast<float>(
      kMaxCostExponent *
      (remaining_seconds ? data.cooling_fraction : std::max(2 * data.cooling_fraction - 1, 0.0)));
  fit_objective_models(data);
  fit_failure_model(data);
  fit_limit_models(data);
  duration_model_.reset();
  if (remaining_seconds && options_->is_enabled(AnnealComponent::cost)) {
    log_remaining_seconds_ = to_log_seconds(std::max(*remaining_seconds, 0.0));
    fit_duration_model(data);
  }
  update_incumbents(data);
}

void SurrogateModel::fit_objective_models(const SurrogateData& data) {
  const MetricModelOptions options{
      .use_additive_term = options_->is_enabled(AnnealComponent::additive),
      .imputes_missing_values = true};
  objective_models_.clear();
  // The current trial is complete, so it has a loss for every objective.
  for (std::size_t i = 0; i < data.trials[data.current_index].result.losses.size(); ++i) {
    const auto extract_targets = [&](std::span<const Observation> trials) {
      return compute_targets(trials, i, *options_);
    };
    objective_models_.emplace_back(*space_, data, extract_targets, options, kernels_.objectives[i]);
  }
}

void SurrogateModel::fit_failure_model(const SurrogateData& data) {
  failure_model_.reset();
  if (!options_->is_enabled(AnnealComponent::feasibility) ||
      std::ranges::count(find_failed_trials(data.trials, *options_), true) == 0)
    return;
  const auto extract_labels = [&](std::span<const Observation> trials) {
    TrialValues labels;
    for (const bool is_failed : find_failed_trials(trials, *options_))
      labels.emplace_back(is_failed ? 1 : -1);
    return labels;
  };
  failure_model_.emplace(*space_, data, extract_labels,
                         MetricModelOptions{.log_noise_prior = kFailureLogNoisePrior},
                         kernels_.failure);
}

/// Trials can differ in their number of limits. Only those that have a limit train its model.
void SurrogateModel::fit_limit_models(const SurrogateData& data) {
  std::size_t limit_count = 0;
  for (const Observation& trial : data.trials)
    limit_count = std::max(limit_count, trial.result.limit_violations.size());
  limit_models_.clear();
  for (std::size_t limit = 0; limit < limit_count; ++limit) {
    const auto extract_violations = [limit](std::span<const Observation> trials) {
      TrialValues violations(trials.size());
      for (std::size_t i = 0; i < trials.size(); ++i) {
        if (limit < trials[i].result.limit_violations.size())
          violations[i] = trials[i].result.limit_violations[limit];
      }
      return violations;
    };
    limit_models_.emplace_back(*space_, data, extract_violations, MetricModelOptions(),
                               kernels_.limits[limit]);
  }
}

void SurrogateModel::fit_duration_model(const SurrogateData& data) {
  const auto extract_durations = [this](std::span<const Observation> trials) {
    TrialValues durations(trials.size());
    for (std::size_t i = 0; i < trials.size(); ++i) {
      if (trials[i].result.is_complete()) {
        durations[i] =
            to_log_seconds(trials[i].result.seconds) - estimate_log_cost(trials[i].point);
      }
    }
    return durations;
  };
  duration_model_.emplace(*space_, data, extract_durations, MetricModelOptions(),
                          kernels_.duration);
}

/// Sets the reference of the expected improvement: the Pareto front of the posterior means at the
/// chain's state and the pending points. With several objectives, or if the state violates a limit
/// or has a penalty, all feasible trials are considered instead of the state alone.
void SurrogateModel::update_incumbents(const SurrogateData& data) {
  const std::vector<bool> is_failed = find_failed_trials(data.trials, *options_);
  const bool use_all_trials = objective_models_.size() > 1 || is_failed[data.current_index] ||
                              sum_violations(data.trials[data.current_index].result) > 0;
  const auto is_eligible = [&](std::size_t i) {
    if (i >= data.trials.size())
      return limit_models_.empty();  // A pending trial may be infeasible.
    const TrialResult& result = data.trials[i].result;
    return (use_all_trials || i == data.current_index) && is_feasible(result) && !is_failed[i];
  };
  std::vector<TrialResult> front;
  for (std::size_t i = 0; i < data.trials.size() + data.pending_points.size(); ++i) {
    if (!is_eligible(i)) continue;
    TrialResult fitted;
    for (const MetricModel& model : objective_models_)
      fitted.losses.push_back(model.get_fitted_mean(i));
    update_pareto_front(front, fitted);
  }
  incumbents_.resize(std::ssize(front), std::ssize(objective_models_));
  for (Index row = 0; row < incumbents_.rows(); ++row) {
    incumbents_.row(row) =
        Eigen::ArrayXd::Map(front[row].losses.data(), incumbents_.cols()).cast<float>();
  }
}

/// Returns the maximin log expected improvement of each query: the maximum over the objectives,
/// against the incumbent on which the query's optimistic prediction improves least. Returns zeros
/// if there is no incumbent.
ArrayXf SurrogateModel::compute_log_improvement(const EncodedPoints& queries) const {
  ArrayXf log_improvements = ArrayXf::Zero(queries.get_point_count());
  if (incumbents_.rows() == 0) return log_improvements;
  std::vector<GpPrediction> predictions;
  for (const MetricModel& model : objective_models_) {
    predictions.push_back(model.predict(queries));
    predictions.back().stddev *= static_cast<float>(stddev_scale_);
  }
  ArrayXf margins(incumbents_.rows());
  for (Index query = 0; query < queries.get_point_count(); ++query) {
    margins = std::numeric_limits<float>::lowest();
    for (Index objective = 0; objective < incumbents_.cols(); ++objective) {
      const GpPrediction& prediction = predictions[objective];
      margins = margins.max(incumbents_.col(objective) - prediction.mean[query] +
                            prediction.stddev[query]);
    }
    Index row = 0;
    margins.minCoeff(&row);
    double max_log_ei = std::numeric_limits<float>::lowest();
    for (Index objective = 0; objective < incumbents_.cols(); ++objective) {
      const GpPrediction& prediction = predictions[objective];
      max_log_ei = std::max(
          max_log_ei, log_expected_improvement(incumbents_(row, objective) - prediction.mean[query],
                                               prediction.stddev[query]));
    }
    log_improvements[query] = static_cast<float>(max_log_ei);
  }
  return log_improvements;
}

float SurrogateModel::estimate_log_cost(const Point& point) const {
  return cost_estimator_ && options_->is_enabled(AnnealComponent::cost)
             ? static_cast<float>(std::log(cost_estimator_(point)))
             : 0;
}

ArrayXf SurrogateModel::compute_acquisition(std::span<const Point> points) const {
  const EncodedPoints queries(*space_, points);
  ArrayXf acquisition = compute_log_improvement(queries);
  if (failure_model_) {
    acquisition += kFailureExponent *
                   compute_log_probability_below(failure_model_->predict_observations(queries), 0);
  }
  for (const MetricModel& limit_model : limit_models_) {
    acquisition += compute_log_probability_below(limit_model.predict(queries), 0);
  }
  GpPrediction log_cost = duration_model_ ? duration_model_->predict(queries)
                                          : GpPrediction{ArrayXf::Zero(queries.get_point_count())};
  for (Index i = 0; i < queries.get_point_count(); ++i)
    log_cost.mean[i] += estimate_log_cost(points[i]);
  if (duration_model_)
    acquisition += compute_log_probability_below(log_cost, log_remaining_seconds_);
  return acquisition - cost_exponent_ * log_cost.mean;
}

}  // namespace lehr
