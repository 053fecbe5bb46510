#include "optimizer/metric_model.h"

#include <cmath>
#include <utility>

#include "optimizer/expected_improvement.h"

namespace lehr {

/// The points that have a value, and their values with mean 0 and variance 1.
struct MetricModel::TrainingSet {
  TrainingSet(std::span<const Observation> trials, const TrialValues& values)
      : input_rows(trials.size(), -1) {
    std::vector<double> present_values;
    for (std::size_t i = 0; i < trials.size(); ++i) {
      const std::optional<double>& value = values[i];
      if (!value) continue;
      input_rows[i] = std::ssize(points);
      points.push_back(trials[i].point);
      present_values.push_back(*value);
    }
    if (points.empty()) return;
    targets = Eigen::VectorXd::Map(present_values.data(), std::ssize(present_values));
    mean = targets.mean();
    targets.array() -= mean;
    if (const double norm = targets.stableNorm(); norm > 0)
      stddev = norm / std::sqrt(static_cast<double>(targets.size()));
    targets /= stddev;
  }

  static TrainingSet make_with_kernel(const Space& space, const SurrogateData& data,
                                      const ValueExtractor& extract_values,
                                      const MetricModelOptions& options,
                                      std::optional<GpKernel>& cached_kernel) {
    if (!cached_kernel) {
      const auto fit_trials = data.trials.first(data.fit_count);
      const TrainingSet fit_set(fit_trials, extract_values(fit_trials));
      cached_kernel = GpKernel::fit({space, fit_set.points}, fit_set.targets,
                                    options.use_additive_term, options.log_noise_prior);
    }
    TrainingSet set(data.trials, extract_values(data.trials));
    set.kernel = *cached_kernel;
    if (options.imputes_missing_values) set.append_missing_points(data);
    return set;
  }

  void append_missing_points(const SurrogateData& data) {
    input_rows.resize(data.trials.size() + data.pending_points.size(), -1);
    for (std::size_t i = 0; i < input_rows.size(); ++i) {
      if (input_rows[i] >= 0) continue;
      input_rows[i] = std::ssize(points);
      points.push_back(i < data.trials.size() ? data.trials[i].point
                                              : data.pending_points[i - data.trials.size()]);
    }
  }

  std::vector<Point> points;
  std::vector<Eigen::Index> input_rows;
  Eigen::VectorXd targets;
  double mean = 0;
  double stddev = 1;
  GpKernel kernel;
};

MetricModel::MetricModel(const Space& space, const SurrogateData& data,
                         const ValueExtractor& extract_values, const MetricModelOptions& options,
                         std::optional<GpKernel>& kernel)
    : MetricModel(space,
                  TrainingSet::make_with_kernel(space, data, extract_values, options, kernel)) {}

MetricModel::MetricModel(const Space& space, TrainingSet training_set)
    : process_(std::move(training_set.kernel), {space, training_set.points}, training_set.targets),
      input_rows_(std::move(training_set.input_rows)),
      target_mean_(static_cast<float>(training_set.mean)),
      target_stddev_(static_cast<float>(training_set.stddev)) {}

GpPrediction MetricModel::predict(const EncodedPoints& queries) const {
  const GpPrediction standardized = process_.predict(queries);
  return {target_mean_ + target_stddev_ * standardized.mean, target_stddev_ * standardized.stddev};
}

GpPrediction MetricModel::predict_observations(const EncodedPoints& queries) const {
  GpPrediction prediction = predict(queries);
  const float noise_variance =
      process_.get_kernel().noise_variance * target_stddev_ * target_stddev_;
  prediction.stddev = (prediction.stddev.square() + noise_variance).sqrt();
  return prediction;
}

float MetricModel::get_fitted_mean(std::size_t index) const {
  return target_mean_ + target_stddev_ * process_.get_fitted_means()[input_rows_[index]];
}

Eigen::ArrayXf compute_log_probability_below(const GpPrediction& prediction, double bound) {
  return ((bound - prediction.mean) / prediction.stddev).unaryExpr([](float z) {
    return static_cast<float>(log_normal_cdf(z));
  });
}

}  // namespace lehr
