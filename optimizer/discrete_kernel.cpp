#include "optimizer/discrete_kernel.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <limits>

namespace lehr {
namespace {

// An outlier is this many times as far from the best loss as the worst known one.
constexpr double kOutlierDistanceRatio = 10;

// The medians and the logarithmic standard deviations of the priors.
constexpr float kPriorTotalRelevance = 2.5F;
constexpr float kTotalRelevanceLogStddev = 0.7F;
constexpr float kAxisRelevanceLogStddev = 0.5F;
constexpr float kPriorNoiseVariance = 0.002F;
constexpr float kNoiseLogStddev = 2;
// Keeps the covariance matrix positive definite in single precision.
constexpr float kMinNoiseVariance = 1e-4F;

// A logarithmic transform must raise the log likelihood by this much per loss.
constexpr double kNonlinearityPenalty = 0.1;

constexpr int kRpropIterationCount = 8;
constexpr float kRpropStepSize = 0.4F;

/// `log_params` holds deviations from the priors' medians: one per axis, one that all axes share,
/// and one for the noise, in units of kNoiseLogStddev.
void set_log_params(DiscreteKernel& kernel, const Eigen::ArrayXf& log_params) {
  const Eigen::Index axis_count = log_params.size() - 2;
  kernel.relevance = (log_params.head(axis_count) + log_params[axis_count]).exp() *
                     kPriorTotalRelevance / static_cast<float>(axis_count);
  kernel.noise_variance =
      kMinNoiseVariance +
      kPriorNoiseVariance * std::exp(kNoiseLogStddev * log_params[axis_count + 1]);
}

/// Returns the exponential term of the kernel in the strict upper triangle, and zeros elsewhere.
Eigen::MatrixXf compute_pair_correlations(const DiscreteKernel& kernel,
                                          const Eigen::ArrayXXf& codes) {
  Eigen::MatrixXf correlations = Eigen::MatrixXf::Zero(codes.rows(), codes.rows());
  for (Eigen::Index row = 1; row < codes.rows(); ++row) {
    auto column = correlations.col(row).head(row).array();
    for (Eigen::Index axis = 0; axis < codes.cols(); ++axis) {
      column -= kernel.relevance[axis] *
                compute_axis_distances(codes.col(axis).head(row), codes(row, axis));
    }
    column = column.exp();
  }
  return correlations;
}

Eigen::MatrixXf invert_covariance(const Eigen::MatrixXf& pair_correlations, float noise_variance) {
  Eigen::MatrixXf covariance = (pair_correlations + pair_correlations.transpose()).array() + 1;
  covariance.diagonal().array() += 1 + noise_variance;
  return covariance.llt().solve(Eigen::MatrixXf::Identity(covariance.rows(), covariance.cols()));
}

Eigen::VectorXf compute_centered_targets(const LossTransform& transform,
                                         std::span<const double> losses) {
  Eigen::VectorXf targets(losses.size());
  for (Eigen::Index i = 0; i < targets.size(); ++i)
    targets[i] = static_cast<float>(transform.to_target(losses[i]));
  return targets.array() - targets.mean();
}

/// Returns the linear range that maximizes the likelihood of `losses`. A small range suits losses
/// whose effects multiply, such as running times.
double select_linear_range(LossTransform transform, std::span<const double> losses,
                           const Eigen::MatrixXf& precision) {
  double best_range = transform.linear_range;
  double max_log_likelihood = std::numeric_limits<double>::lowest();
  for (const double range : {100.0, 1.0, 0.3, 0.1, 0.03, 0.01}) {
    transform.linear_range = range;
    const Eigen::VectorXf targets = compute_centered_targets(transform, losses);
    double log_likelihood = -0.5 * static_cast<double>(losses.size()) *
                            std::log(targets.dot(precision * targets) + 1e-12);
    for (const double loss : losses) log_likelihood += std::log(transform.compute_slope(loss));
    if (range <= 1) log_likelihood -= kNonlinearityPenalty * static_cast<double>(losses.size());
    if (log_likelihood > max_log_likelihood) {
      max_log_likelihood = log_likelihood;
      best_range = range;
    }
  }
  return best_range;
}

/// Returns the gradient of the log posterior density with respect to `log_params`, and updates
/// `kernel.transform`. The scale of the covariance is profiled out.
Eigen::ArrayXf compute_posterior_gradient(DiscreteKernel& kernel, const Eigen::ArrayXf& log_params,
                                          const Eigen::ArrayXXf& codes,
                                          std::span<const double> losses) {
  const Eigen::MatrixXf correlations = compute_pair_correlations(kernel, codes);
  const Eigen::MatrixXf precision = invert_covariance(correlations, kernel.noise_variance);
  kernel.transform.linear_range = select_linear_range(kernel.transform, losses, precision);
  const Eigen::VectorXf targets = compute_centered_targets(kernel.transform, losses);
  const Eigen::VectorXf weights = precision * targets;
  const float inverse_scale = static_cast<float>(targets.size()) / (weights.dot(targets) + 1e-12F);
  const Eigen::MatrixXf pair_gradient = inverse_scale * weights * weights.transpose() - precision;

  const Eigen::Index axis_count = codes.cols();
  Eigen::ArrayXf gradient = Eigen::ArrayXf::Zero(log_params.size());
  for (Eigen::Index row = 1; row < codes.rows(); ++row) {
    const Eigen::ArrayXf factors =
        pair_gradient.col(row).head(row).cwiseProduct(correlations.col(row).head(row));
    for (Eigen::Index axis = 0; axis < axis_count; ++axis) {
      gradient[axis] -=
          kernel.relevance[axis] *
          (factors * compute_axis_distances(codes.col(axis).head(row), codes(row, axis))).sum();
    }
  }
  gradient[axis_count] = gradient.head(axis_count).sum() -
                         log_params[axis_count] / std::pow(kTotalRelevanceLogStddev, 2.0F);
  gradient.head(axis_count) -=
      log_params.head(axis_count) / std::pow(kAxisRelevanceLogStddev, 2.0F);
  gradient[axis_count + 1] =
      pair_gradient.trace() / 2 * kNoiseLogStddev * (kernel.noise_variance - kMinNoiseVariance) -
      log_params[axis_count + 1];
  return gradient;
}

}  // namespace

std::optional<LossTransform> LossTransform::fit(std::vector<double> losses) {
  const PenaltyDetector detector(losses);
  std::erase_if(losses, [&](double loss) { return detector.is_penalty(loss); });
  if (losses.empty()) return std::nullopt;
  const auto [min_loss, max_loss] = std::ranges::minmax(losses);
  if (!std::isnormal(max_loss - min_loss)) return std::nullopt;
  return LossTransform{detector, min_loss, max_loss};
}

bool LossTransform::is_outlier(double loss) const {
  return penalty_detector.is_penalty(loss) ||
         loss - min_loss > kOutlierDistanceRatio * (max_loss - min_loss);
}

double LossTransform::to_target(double loss) const {
  // The lower bound keeps sums of squared targets finite in single precision.
  const double excess = std::max((loss - min_loss) / (max_loss - min_loss), -1e6);
  return excess < 0 ? excess : linear_range * std::log1p(excess / linear_range);
}

double LossTransform::compute_slope(double loss) const {
  return 1 /
         (max_loss - min_loss + (std::clamp(loss, min_loss, max_loss) - min_loss) / linear_range);
}

DiscreteKernel DiscreteKernel::fit(const Eigen::ArrayXXf& codes, std::span<const double> losses,
                                   LossTransform transform) {
  DiscreteKernel kernel{.transform = transform};
  Eigen::ArrayXf log_params = Eigen::ArrayXf::Zero(codes.cols() + 2);
  Eigen::ArrayXf step_sizes = Eigen::ArrayXf::Constant(log_params.size(), kRpropStepSize);
  Eigen::ArrayXf previous_signs = log_params;
  set_log_params(kernel, log_params);
  for (int iteration = 0; iteration < kRpropIterationCount; ++iteration) {
    const Eigen::ArrayXf signs =
        compute_posterior_gradient(kernel, log_params, codes, losses).sign();
    step_sizes = (signs * previous_signs < 0).select(step_sizes / 2, step_sizes);
    log_params += step_sizes * signs;
    previous_signs = signs;
    set_log_params(kernel, log_params);
  }
  return kernel;
}

}  // namespace lehr
