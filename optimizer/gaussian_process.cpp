#include "optimizer/gaussian_process.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "optimizer/linear_algebra.h"

namespace lehr {
namespace {

using Eigen::ArrayXf;
using Eigen::Index;

constexpr float kConstantVariance = 1;
// Added to the noise as a fraction of the prior variance. It keeps the covariance matrix positive
// definite in single precision.
constexpr float kRelativeJitter = 1e-5F;
constexpr int kFitIterationCount = 12;
constexpr float kInitialStepSize = 0.5F;

// The prior's median length scales in a one-dimensional space.
constexpr float kNumericLengthScale = 0.35F;
constexpr float kChoiceLengthScale = 1;
constexpr float kLogRelevanceStddev = 1.6F;

float get_prior_variance(const GpKernel& kernel) {
  return kConstantVariance + kernel.matern_variance + kernel.additive_variance;
}

/// The Matern and additive terms of the kernel for many pairs of points, accumulated axis by axis.
class KernelTerms {
 public:
  explicit KernelTerms(Index pair_count)
      : matern_(ArrayXf::Zero(pair_count)), additive_(ArrayXf::Zero(pair_count)) {}

  void add_axis(const Eigen::Ref<const ArrayXf>& squared_distances, float relevance,
                float additive_relevance_scale) {
    matern_ += relevance * squared_distances;
    additive_ += (1 + additive_relevance_scale * relevance * squared_distances).inverse();
  }

  /// Converts the sums to correlations. Call it once, after the last add_axis().
  void compute_correlations(Index axis_count) {
    const ArrayXf distance = (5 * matern_).sqrt();
    const ArrayXf decay = (-distance).exp();
    matern_derivative_ = -5.0F / 6 * (1 + distance) * decay;
    matern_ = (1 + distance + 5.0F / 3 * matern_) * decay;
    additive_ /= static_cast<float>(axis_count);
  }

  auto compute_covariance(const GpKernel& kernel) const {
    return kConstantVariance + kernel.matern_variance * matern_ +
           kernel.additive_variance * additive_;
  }
  const ArrayXf& get_matern() const { return matern_; }
  const ArrayXf& get_additive() const { return additive_; }
  /// Returns the derivative of the Matern correlation with respect to the scaled squared distance.
  const ArrayXf& get_matern_derivative() const { return matern_derivative_; }

 private:
  ArrayXf matern_;
  ArrayXf additive_;
  ArrayXf matern_derivative_;
};

/// The posterior density of the log hyperparameters: the relevances, followed by the four other
/// members of GpKernel in declaration order. Each has a normal prior.
class HyperparameterPosterior {
 public:
  HyperparameterPosterior(const EncodedPoints& inputs, const Eigen::VectorXd& targets,
                          bool use_additive_term, float log_noise_prior)
      : targets_(targets),
        axis_count_(inputs.get_axis_count()),
        use_additive_term_(use_additive_term),
        squared_distances_(targets.size() * (targets.size() + 1) / 2, axis_count_),
        prior_mean_(axis_count_ + 4),
        prior_stddev_(axis_count_ + 4) {
    for (Index axis = 0; axis < axis_count_; ++axis) {
      for_each_column([&](Index column, Index offset) {
        inputs.compute_squared_distances(axis, inputs, column,
                                         squared_distances_.col(axis).segment(offset, column + 1));
      });
      // The prior relevance of each axis is inversely proportional to the dimension.
      const float length_scale = inputs.is_choice(axis) ? kChoiceLengthScale : kNumericLengthScale;
      prior_mean_[axis] = -std::log(length_scale * length_scale * static_cast<float>(axis_count_));
    }
    prior_stddev_.head(axis_count_) = kLogRelevanceStddev;
    // The prior expects a mostly additive function with little noise.
    prior_mean_.tail(4) << -0.5F, 2, log_noise_prior, 1.5F;
    prior_stddev_.tail(4) << 1, 1, 2, 1;
  }

  const ArrayXf& get_prior_mean() const { return prior_mean_; }

  GpKernel make_kernel(const ArrayXf& log_params) const {
    const ArrayXf values = log_params.exp();
    GpKernel kernel{values.head(axis_count_), values[axis_count_],
                    use_additive_term_ ? values[axis_count_ + 1] : 0, values[axis_count_ + 2],
                    values[axis_count_ + 3]};
    kernel.noise_variance += kRelativeJitter * get_prior_variance(kernel);
    return kernel;
  }

  /// Returns the gradient of the log posterior density with respect to `log_params`.
  ArrayXf compute_gradient(const ArrayXf& log_params) const {
    const GpKernel kernel = make_kernel(log_params);
    KernelTerms terms(squared_distances_.rows());
    for (Index axis = 0; axis < axis_count_; ++axis) {
      terms.add_axis(squared_distances_.col(axis), kernel.relevance[axis],
                     kernel.additive_relevance_scale);
    }
    terms.compute_correlations(axis_count_);
    const auto [covariance_gradient, noise_gradient] =
        compute_covariance_gradient(terms.compute_covariance(kernel), kernel.noise_variance);

    ArrayXf likelihood_gradient(log_params.size());
    const ArrayXf matern_factors =
        kernel.matern_variance * covariance_gradient * terms.get_matern_derivative();
    float scale_gradient = 0;
    const ArrayXf additive_factors = kernel.additive_relevance_scale * kernel.additive_variance /
                                     static_cast<float>(axis_count_) * covariance_gradient;
    for (Index axis = 0; axis < axis_count_; ++axis) {
      const auto scaled = kernel.relevance[axis] * squared_distances_.col(axis);
      const float additive_gradient =
          -(scaled * additive_factors / (1 + kernel.additive_relevance_scale * scaled).square())
               .sum();
      likelihood_gradient[axis] = (scaled * matern_factors).sum() + additive_gradient;
      scale_gradient += additive_gradient;
    }
    likelihood_gradient.tail(4) << kernel.matern_variance *
                                       (covariance_gradient * terms.get_matern()).sum(),
        kernel.additive_variance * (covariance_gradient * terms.get_additive()).sum(),
        std::exp(log_params[axis_count_ + 2]) * noise_gradient, scale_gradient;
    return likelihood_gradient - (log_params - prior_mean_) / prior_stddev_.square();
  }

 private:
  /// Pairs of points are stored as a packed, column-major upper triangle. Calls
  /// `visit(column, offset)` with the offset of each column's first pair.
  template <typename Visitor>
  void for_each_column(Visitor visit) const {
    for (Index column = 0; column < targets_.size(); ++column)
      visit(column, column * (column + 1) / 2);
  }

  /// Returns the derivatives of the log marginal likelihood with respect to each pair's covariance
  /// and to the noise variance.
  std::pair<ArrayXf, float> compute_covariance_gradient(const ArrayXf& covariance,
                                                        float noise_variance) const {
    const Index point_count = targets_.size();
    Eigen::MatrixXd matrix = Eigen::MatrixXd::Zero(point_count, point_count);
    for_each_column([&](Index column, Index offset) {
      matrix.col(column).head(column + 1) = covariance.segment(offset, column + 1).cast<double>();
      matrix(column, column) += noise_variance;
    });
    const CholeskyFactor factor(matrix.transpose());
    const Eigen::VectorXd weights = factor.solve(targets_);
    matrix = weights.lazyProduct(weights.transpose()) - factor.compute_inverse().transpose();
    matrix.diagonal() /= 2;
    ArrayXf gradient(covariance.size());
    for_each_column([&](Index column, Index offset) {
      gradient.segment(offset, column + 1) = matrix.col(column).head(column + 1).cast<float>();
    });
    return {std::move(gradient), static_cast<float>(matrix.trace())};
  }

  Eigen::VectorXd targets_;
  Index axis_count_;
  bool use_additive_term_;
  Eigen::ArrayXXf squared_distances_;  // One row per pair of points, one column per axis.
  ArrayXf prior_mean_;
  ArrayXf prior_stddev_;
};

}  // namespace

EncodedPoints::EncodedPoints(const Space& space, std::span<const Point> points)
    : space_(&space), values_(points.size(), space.get_axes().size()) {
  for (Index axis = 0; axis < get_axis_count(); ++axis) {
    const Domain& domain = space.get_axes()[axis].domain;
    for (Index row = 0; row < get_point_count(); ++row) {
      const double x = points[row][axis];
      const double unit = x == kInactive ? 0.5 : domain.to_unit(x);
      values_(row, axis) = static_cast<float>(is_choice(axis) ? std::max(x, -1.0) : unit);
    }
  }
}

bool EncodedPoints::is_choice(Index axis) const {
  return space_->get_axes()[axis].domain.kind == Domain::Kind::choice;
}

GpKernel GpKernel::fit(const EncodedPoints& inputs, const Eigen::VectorXd& targets,
                       bool use_additive_term, float log_noise_prior) {
  const HyperparameterPosterior posterior(inputs, targets, use_additive_term, log_noise_prior);
  if (targets.isZero()) return posterior.make_kernel(posterior.get_prior_mean());
  // Rprop: gradient ascent that uses only the gradient's signs, so every step is bounded.
  ArrayXf log_params = posterior.get_prior_mean();
  ArrayXf step_sizes = ArrayXf::Constant(log_params.size(), kInitialStepSize);
  ArrayXf previous_signs = ArrayXf::Zero(log_params.size());
  for (int iteration = 0; iteration < kFitIterationCount; ++iteration) {
    const ArrayXf signs = posterior.compute_gradient(log_params).sign();
    step_sizes = (signs * previous_signs < 0).select(0.5F * step_sizes, step_sizes);
    log_params += step_sizes * signs;
    previous_signs = signs;
  }
  return posterior.make_kernel(log_params);
}

Eigen::MatrixXf GpKernel::compute_covariance(const EncodedPoints& a, const EncodedPoints& b) const {
  const Index row_count = a.get_point_count();
  Eigen::MatrixXf matrix(row_count, b.get_point_count());
  if (matrix.size() == 0) return matrix;
  // Moves share most coordinates, so each column recomputes only the axes in which its point
  // differs from the first one.
  Eigen::ArrayXXf first_scaled(row_count, a.get_axis_count());
  for (Index axis = 0; axis < a.get_axis_count(); ++axis)
    first_scaled.col(axis) = relevance[axis] * a.get_squared_distances(axis, b.get_value(0, axis));
  const Eigen::ArrayXXf first_additive = (1 + additive_relevance_scale * first_scaled).inverse();
  const ArrayXf first_scaled_sum = first_scaled.rowwise().sum();
  const ArrayXf first_additive_sum = first_additive.rowwise().sum();
  ArrayXf scaled(row_count);
  ArrayXf scaled_sum(row_count);
  ArrayXf additive_sum(row_count);
  for (Index column = 0; column < b.get_point_count(); ++column) {
    scaled_sum = first_scaled_sum;
    additive_sum = first_additive_sum;
    for (Index axis = 0; axis < a.get_axis_count(); ++axis) {
      if (b.get_value(column, axis) == b.get_value(0, axis)) continue;
      scaled = relevance[axis] * a.get_squared_distances(axis, b.get_value(column, axis));
      scaled_sum += scaled - first_scaled.col(axis);
      additive_sum += (1 + additive_relevance_scale * scaled).inverse() - first_additive.col(axis);
    }
    scaled = (5 * scaled_sum.max(0)).sqrt();
    matrix.col(column) = kConstantVariance +
                         matern_variance * (1 + scaled + scaled.square() / 3) * (-scaled).exp() +
                         additive_variance / static_cast<float>(a.get_axis_count()) * additive_sum;
  }
  return matrix;
}

GaussianProcess::GaussianProcess(GpKernel kernel, EncodedPoints inputs,
                                 const Eigen::VectorXd& targets)
    : kernel_(std::move(kernel)), inputs_(std::move(inputs)) {
  const Index observed_count = targets.size();
  Eigen::MatrixXd covariance = kernel_.compute_covariance(inputs_, inputs_).cast<double>();
  covariance.diagonal().array() += kernel_.noise_variance;
  const CholeskyFactor factor(covariance);
  // A whitened target of 0 imputes the posterior mean at a pending point.
  Eigen::VectorXd whitened = Eigen::VectorXd::Zero(inputs_.get_point_count());
  whitened.head(observed_count) = factor.get_lower()
                                      .topLeftCorner(observed_count, observed_count)
                                      .triangularView<Eigen::Lower>()
                                      .solve(targets);
  const Eigen::VectorXd weights = factor.solve_upper(whitened);
  fitted_means_ = (covariance * weights - kernel_.noise_variance * weights).cast<float>();
  cholesky_factor_ = factor.get_lower().cast<float>();
  whitened_targets_ = whitened.cast<float>();
}

GpPrediction GaussianProcess::predict(const EncodedPoints& queries) const {
  // Forward substitution for a block of queries at a time, which stays in registers.
  constexpr Index kBlockSize = 32;
  using Block = Eigen::Array<float, kBlockSize, 1>;
  const Eigen::MatrixXf cross_covariance = kernel_.compute_covariance(inputs_, queries);
  GpPrediction prediction{ArrayXf(queries.get_point_count()), ArrayXf(queries.get_point_count())};
  Eigen::Array<float, kBlockSize, Eigen::Dynamic> whitened(kBlockSize, inputs_.get_point_count());
  for (Index first = 0; first < queries.get_point_count(); first += kBlockSize) {
    const Index count = std::min(kBlockSize, queries.get_point_count() - first);
    whitened.topRows(count) = cross_covariance.middleCols(first, count).transpose();
    whitened.bottomRows(kBlockSize - count) = 0;
    Block mean = Block::Zero();
    Block variance = Block::Constant(get_prior_variance(kernel_));
    for (Index i = 0; i < whitened.cols(); ++i) {
      Block residual = whitened.col(i);
      for (Index j = 0; j < i; ++j) residual -= cholesky_factor_(i, j) * whitened.col(j);
      residual /= cholesky_factor_(i, i);
      whitened.col(i) = residual;
      mean += whitened_targets_[i] * residual;
      variance -= residual.square();
    }
    prediction.mean.segment(first, count) = mean.head(count);
    prediction.stddev.segment(first, count) = variance.head(count).max(1e-6F).sqrt();
  }
  return prediction;
}

}  // namespace lehr
