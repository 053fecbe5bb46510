#include "studies/analysis/importance_model.h"

#include <algorithm>
#include <map>

#include "optimizer/gaussian_process.h"
#include "search_spaces/unvisited_points.h"

namespace lehr {
namespace {

// The range of the number of trials to which the model is fitted.
constexpr std::size_t kMaxFitCount = 160;
constexpr std::size_t kMinFitCount = 8;
constexpr std::size_t kMaxAxisCount = 100;
constexpr int kFoldCount = 8;
// Limits on the Monte Carlo estimate of the importances: per parameter, and in total.
constexpr std::size_t kMaxSampleCount = 4096;
constexpr std::size_t kMaxPredictionCount = 16000;
// A shared length is attributed to the list that declares it, unless the items of another list have
// an importance above about this value.
constexpr double kMinItemImportance = 0.02;

struct RegressionData {
  std::vector<Point> points;
  std::vector<double> values;

  void copy_row(const RegressionData& source, std::size_t index) {
    points.push_back(source.points[index]);
    values.push_back(source.values[index]);
  }
  Eigen::VectorXd get_targets() const {
    return Eigen::Map<const Eigen::VectorXd>(values.data(), std::ssize(values));
  }
};

/// A pruned trial contributes its forecast.
RegressionData make_regression_data(const Space& space, const std::vector<Trial>& trials) {
  RegressionData data;
  for (const Trial& trial : trials) {
    const Outcome& outcome = trial.run.outcome;
    const auto value = outcome.state == RunState::complete ? outcome.value : outcome.forecast;
    const auto point = trial.exclusion ? std::nullopt : space.encode_params(trial.params);
    if (!value || !point) continue;
    data.points.push_back(*point);
    data.values.push_back(*value);
  }
  return data;
}

/// Farthest-point sampling, which offsets the concentration of a search around its best trials.
RegressionData sample_farthest_points(const Space& space, const RegressionData& data) {
  const EncodedPoints inputs(space, data.points);
  Eigen::ArrayXf min_distances = Eigen::ArrayXf::Constant(inputs.get_point_count(), 1e9);
  Eigen::ArrayXf axis_distances(inputs.get_point_count());
  RegressionData selected;
  while (selected.points.size() < std::min(kMaxFitCount, data.points.size())) {
    Eigen::Index farthest_index = 0;
    min_distances.maxCoeff(&farthest_index);
    selected.copy_row(data, farthest_index);
    Eigen::ArrayXf distances = Eigen::ArrayXf::Zero(inputs.get_point_count());
    for (Eigen::Index axis = 0; axis < inputs.get_axis_count(); ++axis) {
      inputs.compute_squared_distances(axis, inputs, farthest_index, axis_distances);
      distances += axis_distances;
    }
    min_distances = min_distances.min(distances);
    min_distances[farthest_index] = -1;
  }
  return selected;
}

/// Prevents a single diverged trial from dominating the variance.
void clip_outliers(std::vector<double>& values) {
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  const double low = sorted[sorted.size() / 8];
  const double high = sorted[sorted.size() - 1 - sorted.size() / 8];
  if (low == high) return;
  for (double& value : values)
    value = std::clamp(value, low - 2 * (high - low), high + 2 * (high - low));
}

/// Returns the k-fold cross-validated R squared. `data.values` must have unit variance.
double cross_validate(const Space& space, const GpKernel& kernel, const RegressionData& data) {
  double squared_error = 0;
  for (std::size_t fold = 0; fold < kFoldCount; ++fold) {
    RegressionData training;
    RegressionData validation;
    for (std::size_t i = 0; i < data.points.size(); ++i)
      (i % kFoldCount == fold ? validation : training).copy_row(data, i);
    const GaussianProcess process(kernel, {space, training.points}, training.get_targets());
    squared_error += (process.predict({space, validation.points}).mean.cast<double>() -
                      validation.get_targets().array())
                         .square()
                         .sum();
  }
  return std::max(0.0, 1 - squared_error / static_cast<double>(data.points.size()));
}

/// Returns `count` random feasible points. If they cannot be found, ignores the constraints.
std::vector<Point> sample_feasible_points(const Space& space, std::size_t count, Random& random) {
  const UnvisitedPoints feasible_points(space);
  std::vector<Point> points;
  while (points.size() < count) {
    std::optional<Point> point = feasible_points.sample_random_point(random);
    if (!point) break;
    points.push_back(std::move(*point));
  }
  while (points.size() < count) points.push_back(space.sample_point(random));
  return points;
}

/// Returns `points` with new coordinates on `axes`. In a small feasible region these are taken from
/// another of the points, because the model has no data on the rest of the space.
std::vector<Point> resample_axes(const Space& space, const std::vector<Point>& points,
                                 const std::vector<std::size_t>& axes, Random& random) {
  std::vector<Point> resampled = points;
  for (std::size_t i = 0; i < points.size(); ++i) {
    const Point& donor = points[(i + 1) % points.size()];
    for (const std::size_t axis : axes)
      resampled[i][axis] = space.has_small_region() ? donor[axis] : kInactive;
    space.apply_conditions(resampled[i], random);
  }
  return resampled;
}

/// Adds the effect of a length that the lists at `indices` share to `importances`, which holds the
/// effects of their items. Each list's share is proportional to the square of that effect.
void distribute_length_effect(const Space& space, const std::vector<std::size_t>& indices,
                              double joint_effect, std::vector<double>& importances) {
  const auto get_weight = [&](std::size_t i) {
    const double offset = space.get_parameters()[i].is_linked ? 0 : kMinItemImportance;
    return (importances[i] + offset) * (importances[i] + offset);
  };
  double length_effect = joint_effect;
  double total_weight = 0;
  for (const std::size_t i : indices) {
    length_effect -= importances[i];
    total_weight += get_weight(i);
  }
  for (const std::size_t i : indices)
    importances[i] += std::max(length_effect, 0.0) * get_weight(i) / total_weight;
}

}  // namespace

/// `process` predicts (value - mean) / stddev.
struct ImportanceModel::StandardizedModel {
  GaussianProcess process;
  double mean;
  double stddev;
};

std::optional<ImportanceModel> ImportanceModel::fit(const Space& space,
                                                    const std::vector<Trial>& trials) {
  if (space.get_axes().empty() || space.get_axes().size() > kMaxAxisCount) return std::nullopt;
  RegressionData data = sample_farthest_points(space, make_regression_data(space, trials));
  if (data.points.size() < kMinFitCount) return std::nullopt;
  clip_outliers(data.values);
  const double mean = data.get_targets().mean();
  const double stddev = std::sqrt((data.get_targets().array() - mean).square().mean());
  if (!std::isfinite(stddev) || stddev <= 1e-12 * std::abs(mean)) return std::nullopt;
  for (double& value : data.values) value = (value - mean) / stddev;

  const EncodedPoints inputs(space, data.points);
  const GpKernel kernel = GpKernel::fit(inputs, data.get_targets(), true);
  ImportanceModel result;
  result.space_ = &space;
  result.model_ = std::make_shared<StandardizedModel>(
      GaussianProcess(kernel, inputs, data.get_targets()), mean, stddev);
  result.r_squared_ = cross_validate(space, kernel, data);
  result.trial_count_ = static_cast<int>(data.points.size());
  return result;
}

std::vector<double> ImportanceModel::predict(const std::vector<Point>& points) const {
  std::vector<double> values;
  values.reserve(points.size());
  for (const float z_score : model_->process.predict({*space_, points}).mean)
    values.push_back(model_->mean + model_->stddev * z_score);
  return values;
}

// Jansen's estimator: half the mean squared change of the prediction when one parameter is
// resampled, divided by the variance.
std::vector<double> ImportanceModel::compute_importances() const {
  const std::size_t sample_count =
      std::min(kMaxSampleCount, kMaxPredictionCount / space_->get_parameters().size());
  Random random(0);
  const std::vector<Point> points = sample_feasible_points(*space_, sample_count, random);
  const auto predict_array = [&](const std::vector<Point>& inputs) {
    return RegressionData{.values = predict(inputs)}.get_targets().array().eval();
  };
  const Eigen::ArrayXd baseline = predict_array(points);
  const double variance = std::max((baseline - baseline.mean()).square().mean(), 1e-300);
  const auto estimate_effect = [&](const std::vector<std::size_t>& axes) {
    const Eigen::ArrayXd predictions = predict_array(resample_axes(*space_, points, axes, random));
    return std::min(1.0, (predictions - baseline).square().mean() / 2 / variance);
  };

  const std::vector<Parameter>& parameters = space_->get_parameters();
  // Lists that share a length axis form one group.
  std::map<std::size_t, std::vector<std::size_t>> indices_by_axis;
  for (std::size_t i = 0; i < parameters.size(); ++i)
    indices_by_axis[parameters[i].axis].push_back(i);
  std::vector<double> importances(parameters.size());
  for (const auto& [axis, indices] : indices_by_axis) {
    std::vector<std::size_t> group_axes{axis};
    for (const std::size_t i : indices) {
      const std::vector<std::size_t>& item_axes = parameters[i].item_axes;
      group_axes.insert(group_axes.end(), item_axes.begin(), item_axes.end());
      if (indices.size() > 1) importances[i] = estimate_effect(item_axes);
    }
    distribute_length_effect(*space_, indices, estimate_effect(group_axes), importances);
  }
  return importances;
}

}  // namespace lehr
