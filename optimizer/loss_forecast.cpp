#include "optimizer/loss_forecast.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <vector>

namespace lehr {
namespace {

// These constants were fitted by maximum likelihood to recorded learning curves.

// The prior mean of the remaining gain, as a fraction of the extrapolated gain, and the variance of
// that fraction.
constexpr double kGainFraction = 0.25;
constexpr double kGainFractionVariance = 0.05;
// A slope is halved if its square is this many times the square of the noise.
constexpr double kSlopeShrinkage = 4.8;
// The contributions to the prior standard deviation of the remaining gain.
constexpr double kStddevPerGain = 0.08;
constexpr double kStddevPerLossUnit = 0.12;  // Per remaining doubling of the step count.
constexpr double kStddevPerNoise = 0.25;
// Not fitted: a curve that is behind the others may be a slow starter that catches up.
constexpr double kStddevPerLag = 0.15;  // Per remaining doubling of the step count.
// The weights of the squared distances in the Matern 3/2 kernel.
constexpr double kParameterWeight = 0.7;
constexpr double kChoiceDistance = 0.25;
constexpr double kLossWeight = 1.5;
constexpr double kGainWeight = 0.125;
// The variances of the constant term and of the independent terms.
constexpr double kSharedGainVariance = 0.13;
constexpr double kStepNoiseVariance = 0.07;
constexpr double kGainJitterVariance = 1e-3;
// The prior scale of the errors has the weight of this many references.
constexpr double kPriorScaleWeight = 12;

/// The features of a CurveSample, in loss units.
struct GainFeatures {
  double loss;
  double extrapolated_gain;
  double noise;
  double prior_stddev;
};

/// Returns the median change of the curves so far. If most curves are flat, returns the largest
/// change or remaining gain. The last sample is the trial's.
double compute_loss_unit(std::span<const CurveSample> samples) {
  std::vector<double> changes;
  double max_gain = 0;
  for (const CurveSample& sample : samples) changes.push_back(sample.trend.total_change);
  for (const CurveSample& sample : samples.first(samples.size() - 1))
    max_gain = std::max(max_gain, std::abs(sample.trend.loss - sample.final_loss));
  const auto median = changes.begin() + std::ssize(changes) / 2;
  std::ranges::nth_element(changes, median);
  return *median > 0 ? *median : std::max(max_gain, std::ranges::max(changes));
}

GainFeatures compute_gain_features(const CurveSample& sample, double loss_unit, double min_loss) {
  const double doubling_count = -std::log2(sample.progress);
  const double slope = sample.trend.gain_per_doubling / loss_unit;
  const double noise = sample.trend.noise / loss_unit;
  const double shrinkage = slope == 0 ? 0 : 1 / (1 + kSlopeShrinkage * std::pow(noise / slope, 2));
  const double lag = (sample.trend.loss - min_loss) / loss_unit;
  const double gain = slope * shrinkage * doubling_count;
  // With the three-argument std::hypot, GCC 15.3 at -O2 gives 0 here if `gain` and `noise` are 0.
  const double level_stddev =
      std::hypot(kStddevPerLossUnit, kStddevPerLag * lag) * std::max(doubling_count, 0.1);
  const double trend_stddev = std::hypot(kStddevPerGain * gain, kStddevPerNoise * noise);
  return {sample.trend.loss / loss_unit, gain, noise, std::hypot(level_stddev, trend_stddev)};
}

double compute_gain_covariance(const GainFeatures& a, const GainFeatures& b,
                               double parameter_distance) {
  const double distance = std::sqrt(
      3 * (kParameterWeight * parameter_distance + kLossWeight * std::pow(a.loss - b.loss, 2) +
           kGainWeight * std::pow(a.extrapolated_gain - b.extrapolated_gain, 2)));
  return a.prior_stddev * b.prior_stddev *
             (kSharedGainVariance + (1 + distance) * std::exp(-distance)) +
         kGainFractionVariance * a.extrapolated_gain * b.extrapolated_gain;
}

}  // namespace

double LossForecast::compute_probability_below(double threshold) const {
  if (scale == 0) return mean <= threshold ? 1 : 0;
  const double x = (threshold - mean) / std::hypot(2 * scale, threshold - mean);
  return 0.5 + x * (3 - x * x) / 4;
}

double compute_parameter_distance(const Space& space, const Point& a, const Point& b) {
  double total = 0;
  for (std::size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis] == b[axis] || a[axis] == kInactive || b[axis] == kInactive) continue;
    const Domain& domain = space.get_axes()[axis].domain;
    total += domain.kind == Domain::Kind::choice
                 ? kChoiceDistance
                 : std::pow(domain.to_unit(a[axis]) - domain.to_unit(b[axis]), 2) /
                       static_cast<double>(a.size());
  }
  return total;
}

LossForecast forecast_final_loss(const Space& space, const CurveSample& trial,
                                 std::span<const CurveSample> references) {
  std::vector<CurveSample> samples(references.begin(), references.end());
  samples.push_back(trial);
  const double loss_unit = compute_loss_unit(samples);
  if (loss_unit == 0) return {trial.trend.loss, 0};

  double min_loss = trial.trend.loss;
  for (const CurveSample& other : references) min_loss = std::min(min_loss, other.trend.loss);

  const Eigen::Index count = std::ssize(references);
  std::vector<GainFeatures> features;
  Eigen::MatrixXd covariance = Eigen::MatrixXd::Zero(count + 1, count + 1);
  Eigen::VectorXd residuals(count + 1);
  for (Eigen::Index i = 0; i <= count; ++i) {
    const GainFeatures row =
        features.emplace_back(compute_gain_features(samples[i], loss_unit, min_loss));
    for (Eigen::Index j = 0; j <= i; ++j) {
      covariance(i, j) = compute_gain_covariance(
          row, features[j],
          compute_parameter_distance(space, *samples[i].point, *samples[j].point));
    }
    covariance(i, i) += kGainJitterVariance * std::pow(row.prior_stddev, 2) +
                        kStepNoiseVariance * std::pow(row.noise, 2);
    residuals[i] = (samples[i].trend.loss - samples[i].final_loss) / loss_unit -
                   kGainFraction * row.extrapolated_gain;
  }

  // The last row of the Cholesky factor holds the trial's conditional distribution.
  const Eigen::MatrixXd factor = covariance.llt().matrixL();
  const Eigen::VectorXd whitened = factor.topLeftCorner(count, count)
                                       .triangularView<Eigen::Lower>()
                                       .solve(residuals.head(count));
  const double gain = kGainFraction * features.back().extrapolated_gain +
                      factor.row(count).head(count).dot(whitened);
  const double error_scale = std::sqrt((kPriorScaleWeight + whitened.squaredNorm()) /
                                       (kPriorScaleWeight + static_cast<double>(count)));
  return {trial.trend.loss - loss_unit * gain, loss_unit * factor(count, count) * error_scale};
}

}  // namespace lehr
