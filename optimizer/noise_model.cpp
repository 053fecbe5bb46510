#include "optimizer/noise_model.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "optimizer/expected_improvement.h"
#include "optimizer/penalties.h"

namespace lehr {
namespace {

// The model holds this many points: those nearest to any of the kAnchorCount best.
constexpr std::size_t kMaxModelPointCount = 160;
constexpr std::size_t kAnchorCount = 16;
// Losses above this quantile are compressed.
constexpr double kLinearQuantile = 0.8;
constexpr double kTailLinearRange = 3;

// The noise is significant from this fraction of the targets' variance.
constexpr double kMinSignificantNoise = 0.04;
// A few repeats can underestimate the noise, so up to this multiple of their variance is noise.
constexpr double kRepeatVarianceMargin = 4;
// The weight of the kernel's noise estimate against that of the repeats, in degrees of freedom.
constexpr double kKernelNoiseWeight = 8;
// Under the default prior, the fit explains part of heavy noise by short length scales.
constexpr float kProvedLogNoisePrior = -1.5F;
constexpr double kCovarianceJitter = 1e-4;

std::vector<Point> list_sample_points(std::span<const PointSamples> samples) {
  std::vector<Point> points;
  for (const PointSamples& sample : samples) points.push_back(sample.point);
  return points;
}

Eigen::ArrayXd compute_run_targets(const NoiseKernel& kernel, const PointSamples& sample) {
  return Eigen::ArrayXd::Map(sample.losses.data(), std::ssize(sample.losses))
      .unaryExpr([&](double loss) { return kernel.to_target(loss); });
}

/// Returns the squared distance of each sample from the nearest of `anchors`, in the unit cube.
Eigen::ArrayXf compute_anchor_distances(const Space& space, std::span<const PointSamples> samples,
                                        std::span<const std::size_t> anchors) {
  const std::vector<Axis>& axes = space.get_axes();
  Eigen::ArrayXXf codes(samples.size(), axes.size());
  for (Eigen::Index row = 0; row < codes.rows(); ++row) {
    for (Eigen::Index axis = 0; axis < codes.cols(); ++axis) {
      const double x = samples[row].point[axis];
      const Domain& domain = axes[axis].domain;
      const bool is_index = x == kInactive || domain.kind == Domain::Kind::choice;
      codes(row, axis) = static_cast<float>(is_index ? std::max(x, -1.0) : domain.to_unit(x));
    }
  }
  Eigen::ArrayXf distances =
      Eigen::ArrayXf::Constant(codes.rows(), std::numeric_limits<float>::max());
  for (const std::size_t anchor : anchors) {
    distances = distances.min((codes.rowwise() - codes.row(static_cast<Eigen::Index>(anchor)))
                                  .square()
                                  .min(1.0F)
                                  .rowwise()
                                  .sum());
  }
  return distances;
}

}  // namespace

bool has_differing_repeats(std::span<const PointSamples> samples) {
  return std::ranges::any_of(samples, [](const PointSamples& sample) {
    return std::ranges::adjacent_find(sample.losses, std::not_equal_to()) != sample.losses.end();
  });
}

std::vector<std::size_t> select_noise_model_samples(const Space& space,
                                                    std::span<const PointSamples> samples) {
  std::vector<double> first_losses;
  for (const PointSamples& sample : samples) first_losses.push_back(sample.losses[0]);
  const PenaltyDetector detector(first_losses);
  std::vector<std::size_t> indices;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    if (!detector.is_penalty(first_losses[i])) indices.push_back(i);
  }
  if (indices.size() <= kMaxModelPointCount) return indices;

  std::ranges::stable_sort(indices, {}, [&](std::size_t i) {
    return std::pair(!samples[i].is_eligible, first_losses[i]);
  });
  const Eigen::ArrayXf distances =
      compute_anchor_distances(space, samples, std::span(indices).first(kAnchorCount));
  std::ranges::stable_sort(indices, {}, [&](std::size_t i) {
    return samples[i].losses.size() > 1 ? 0 : distances[static_cast<Eigen::Index>(i)];
  });
  indices.resize(kMaxModelPointCount);
  std::ranges::sort(indices);
  return indices;
}

std::optional<NoiseKernel> NoiseKernel::fit(const Space& space,
                                            std::span<const PointSamples> samples,
                                            bool is_noise_proved) {
  if (samples.size() < kMinNoiseModelPointCount) return std::nullopt;
  Eigen::VectorXd losses(samples.size());
  for (Eigen::Index i = 0; i < losses.size(); ++i) losses[i] = samples[i].losses[0];
  std::vector<double> sorted(losses.begin(), losses.end());
  std::ranges::sort(sorted);
  NoiseKernel kernel;
  kernel.max_linear_loss =
      sorted[static_cast<std::size_t>(kLinearQuantile * static_cast<double>(sorted.size()))];
  // For normal losses, this is about their standard deviation.
  kernel.loss_scale = (kernel.max_linear_loss - sorted[0]) / 3;
  if (!std::isnormal(kernel.loss_scale)) return std::nullopt;
  const Eigen::VectorXd targets =
      losses.unaryExpr([&](double loss) { return kernel.to_target(loss); });
  kernel.gp =
      GpKernel::fit(EncodedPoints(space, list_sample_points(samples)), targets, true,
                    is_noise_proved ? kProvedLogNoisePrior : GpKernel::kDefaultLogNoisePrior);
  return kernel;
}

double NoiseKernel::to_target(double loss) const {
  const double excess = (loss - max_linear_loss) / loss_scale;
  return excess < 0 ? excess
                    : kTailLinearRange * std::log1p(std::min(excess, 30.0) / kTailLinearRange);
}

bool NoiseKernel::has_significant_residuals() const {
  return gp.noise_variance >= kMinSignificantNoise;
}

std::optional<NoiseModel> NoiseModel::fit(const Space& space,
                                          std::span<const PointSamples> samples) {
  std::vector<PointSamples> selected;
  for (const std::size_t index : select_noise_model_samples(space, samples))
    selected.push_back(samples[index]);
  std::optional<NoiseKernel> kernel =
      NoiseKernel::fit(space, selected, has_differing_repeats(selected));
  if (!kernel) return std::nullopt;
  return NoiseModel(space, std::move(*kernel), std::move(selected));
}

NoiseModel::NoiseModel(const Space& space, NoiseKernel kernel, std::vector<PointSamples> samples)
    : space_(&space),
      kernel_(std::move(kernel)),
      samples_(std::move(samples)),
      points_(list_sample_points(samples_)) {
  split_residual_variance();
  Eigen::VectorXd targets(samples_.size());
  Eigen::VectorXd target_variances(samples_.size());
  for (Eigen::Index i = 0; i < targets.size(); ++i) {
    targets[i] = compute_run_targets(kernel_, samples_[i]).mean();
    target_variances[i] = noise_variance_ / static_cast<double>(samples_[i].losses.size());
  }
  cholesky_factor_ = compute_covariance(points_, points_);
  cholesky_factor_.diagonal() += target_variances;
  weights_ = Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>>(cholesky_factor_).solve(targets);
  posterior_means_ = targets - target_variances.cwiseProduct(weights_);
}

/// Divides the kernel's non-smooth variance into `noise_variance_` and `offset_variance_`.
void NoiseModel::split_residual_variance() {
  double squared_deviation_sum = 0;
  double repeat_count = 0;
  for (const PointSamples& sample : samples_) {
    const Eigen::ArrayXd targets = compute_run_targets(kernel_, sample);
    squared_deviation_sum += (targets - targets.mean()).square().sum();
    repeat_count += static_cast<double>(targets.size() - 1);
  }
  const double residual_variance = kernel_.gp.noise_variance;
  const double repeat_variance =
      repeat_count > 0 ? squared_deviation_sum / repeat_count : residual_variance;
  noise_variance_ =
      repeat_variance > residual_variance
          ? std::lerp(residual_variance, repeat_variance,
                      repeat_count / (repeat_count + kKernelNoiseWeight))
          : std::min(residual_variance, kRepeatVarianceMargin * repeat_variance + 1e-9);
  offset_variance_ = std::max(residual_variance - noise_variance_, kCovarianceJitter);
}

/// Returns the prior covariance of the expected losses, which excludes the noise.
Eigen::MatrixXd NoiseModel::compute_covariance(std::span<const Point> a,
                                               std::span<const Point> b) const {
  Eigen::MatrixXd covariance =
      kernel_.gp.compute_covariance({*space_, a}, {*space_, b}).cast<double>();
  for (Eigen::Index column = 0; column < covariance.cols(); ++column) {
    for (Eigen::Index row = 0; row < covariance.rows(); ++row) {
      if (a[row] == b[column]) covariance(row, column) += offset_variance_;
    }
  }
  return covariance;
}

bool NoiseModel::has_significant_noise() const { return noise_variance_ >= kMinSignificantNoise; }

double NoiseModel::estimate_loss(std::size_t index) const {
  return kernel_.max_linear_loss +
         kernel_.loss_scale * posterior_means_[static_cast<Eigen::Index>(index)];
}

std::vector<std::size_t> NoiseModel::rank_samples() const {
  std::vector<std::size_t> indices(samples_.size());
  std::iota(indices.begin(), indices.end(), 0);
  std::erase_if(indices, [&](std::size_t i) { return !samples_[i].is_eligible; });
  std::ranges::stable_sort(indices, {}, [&](std::size_t i) { return estimate_loss(i); });
  return indices;
}

Eigen::ArrayXd NoiseModel::compute_knowledge_gradients(std::span<const std::size_t> finalists,
                                                       std::span<const Point> candidates) const {
  std::vector<Point> queries;
  for (const std::size_t index : finalists) queries.push_back(points_[index]);
  queries.insert(queries.end(), candidates.begin(), candidates.end());
  Eigen::MatrixXd projections = compute_covariance(points_, queries);
  const Eigen::VectorXd means = projections.transpose() * weights_;
  cholesky_factor_.triangularView<Eigen::Lower>().solveInPlace(projections);
  const Eigen::MatrixXd covariance =
      compute_covariance(queries, queries) - projections.transpose() * projections;

  // Each rival is compared with the best finalist alone, which gives a lower bound.
  const auto finalist_count = std::ssize(finalists);
  Eigen::ArrayXd gradients = Eigen::ArrayXd::Zero(std::ssize(candidates));
  for (Eigen::Index i = 0; i < gradients.size(); ++i) {
    const Eigen::Index candidate = finalist_count + i;
    const double run_stddev =
        std::sqrt(std::max(covariance(candidate, candidate), 0.0) + noise_variance_);
    const auto compute_gain = [&](Eigen::Index rival) {
      const double shift = std::abs(covariance(rival, candidate) - covariance(0, candidate));
      return std::exp(
          log_expected_improvement(means[0] - means[rival], shift / run_stddev + 1e-12));
    };
    gradients[i] = compute_gain(candidate);
    for (Eigen::Index rival = 1; rival < finalist_count; ++rival)
      gradients[i] = std::max(gradients[i], compute_gain(rival));
  }
  return gradients;
}

}  // namespace lehr
