// The Bayesian optimization part of `anneal`: a Gaussian process surrogate model, and its
// constrained, cost-aware expected improvement (EI) acquisition function.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "optimizer/metric_model.h"

namespace lehr {

/// Holds one Gaussian process per objective and per metric limit, one for failures and one for the
/// trial duration.
class SurrogateModel {
 public:
  /// `options` and `space` must outlive the model. `cost_estimator` may be empty.
  SurrogateModel(const OptimizerOptions& options, const Space& space, CostEstimator cost_estimator)
      : options_(&options), space_(&space), cost_estimator_(std::move(cost_estimator)) {}

  /// Discards the cached kernel hyperparameters. Call it when the first `fit_count` trials change.
  void invalidate_kernels() { kernels_ = {}; }

  /// Must be called before compute_acquisition(). Measured trial durations are modeled only if
  /// `remaining_seconds` is given.
  void fit_models(const SurrogateData& data, std::optional<double> remaining_seconds);

  /// Returns the log acquisition value of each point; higher is better: log(EI * P(the trial does
  /// not fail) * P(all limits are met) * P(the trial ends in time) / cost^exponent).
  Eigen::ArrayXf compute_acquisition(std::span<const Point> points) const;

 private:
  struct KernelCache {
    std::map<std::size_t, std::optional<GpKernel>> objectives;
    std::map<std::size_t, std::optional<GpKernel>> limits;
    std::optional<GpKernel> failure;
    std::optional<GpKernel> duration;
  };

  void fit_objective_models(const SurrogateData& data);
  void fit_failure_model(const SurrogateData& data);
  void fit_limit_models(const SurrogateData& data);
  void fit_duration_model(const SurrogateData& data);
  void update_incumbents(const SurrogateData& data);
  Eigen::ArrayXf compute_log_improvement(const EncodedPoints& queries) const;
  float estimate_log_cost(const Point& point) const;

  const OptimizerOptions* options_;
  const Space* space_;
  CostEstimator cost_estimator_;
  KernelCache kernels_;

  std::vector<MetricModel> objective_models_;
  std::optional<MetricModel>
      failure_model_;  // Predicts 1 for a failure or a penalty, otherwise -1.
  std::vector<MetricModel> limit_models_;
  std::optional<MetricModel> duration_model_;  // Predicts log(seconds / estimated cost).
  Eigen::ArrayXXf incumbents_;  // The targets to improve on: rows are trials, columns objectives.
  double stddev_scale_ = 1;
  float cost_exponent_ = 0;
  double log_remaining_seconds_ = 0;
};

}  // namespace lehr
