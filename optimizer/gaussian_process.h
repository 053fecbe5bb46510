// Gaussian process (GP) regression over the points of a search space.
#pragma once

#include <Eigen/Core>
#include <span>
#include <vector>

#include "search_spaces/space.h"

namespace lehr {

/// The GP's input matrix, with one row per point and one column per axis. The space must outlive
/// this object.
class EncodedPoints {
 public:
  /// A numeric or ordinal axis is normalized to [0, 1], with 0.5 if it is inactive. A choice keeps
  /// its index, with -1 if it is inactive.
  EncodedPoints(const Space& space, std::span<const Point> points);

  Eigen::Index get_point_count() const { return values_.rows(); }
  Eigen::Index get_axis_count() const { return values_.cols(); }

  float get_value(Eigen::Index row, Eigen::Index axis) const { return values_(row, axis); }
  /// Returns an expression for the squared distance along `axis` of each point from `value`.
  /// Clamping at 1 serves both kinds of axis: normalized values differ by at most 1, and distinct
  /// choice indices by at least 1.
  auto get_squared_distances(Eigen::Index axis, float value) const {
    return (values_.col(axis) - value).square().min(1.0F);
  }
  /// Writes the squared distances along `axis` between each of the first `out.size()` points and
  /// row `other_row` of `other`.
  void compute_squared_distances(Eigen::Index axis, const EncodedPoints& other,
                                 Eigen::Index other_row, Eigen::Ref<Eigen::ArrayXf> out) const {
    out = get_squared_distances(axis, other.get_value(other_row, axis)).head(out.size());
  }
  bool is_choice(Eigen::Index axis) const;

 private:
  const Space* space_;
  Eigen::ArrayXXf values_;
};

/// The covariance function for targets with a variance near 1. It is the sum of a Matern 5/2 term
/// over all axes, an additive term (the mean of one Cauchy kernel per axis), a constant, and noise.
struct GpKernel {
  static constexpr float kDefaultLogNoisePrior = -5.5F;

  /// Automatic relevance determination (ARD): 1 / length_scale^2 for each axis.
  Eigen::ArrayXf relevance;
  float matern_variance = 1;
  float additive_variance = 0;  ///< The total over all axes.
  float noise_variance = 0;
  float additive_relevance_scale = 1;  ///< Multiplies `relevance` in the additive term.

  /// Returns an approximate maximum a posteriori (MAP) estimate of the hyperparameters, under a
  /// prior that favors smooth functions. `additive_variance` is 0 unless `use_additive_term`.
  /// `log_noise_prior` is the log of the prior median of `noise_variance`.
  static GpKernel fit(const EncodedPoints& inputs, const Eigen::VectorXd& targets,
                      bool use_additive_term, float log_noise_prior = kDefaultLogNoisePrior);

  /// Returns the noise-free covariance matrix, with a row per point of `a` and a column per point
  /// of `b`.
  Eigen::MatrixXf compute_covariance(const EncodedPoints& a, const EncodedPoints& b) const;
};

/// The posterior mean and standard deviation at each query point.
struct GpPrediction {
  Eigen::ArrayXf mean;
  Eigen::ArrayXf stddev;
};

class GaussianProcess {
 public:
  /// `inputs` may have more rows than `targets`. The extra rows are pending points, whose targets
  /// are imputed with the posterior mean (the kriging believer heuristic). This leaves the mean
  /// unchanged and reduces the variance around them.
  GaussianProcess(GpKernel kernel, EncodedPoints inputs, const Eigen::VectorXd& targets);

  /// Returns the posterior of the latent function, excluding observation noise.
  GpPrediction predict(const EncodedPoints& queries) const;
  const GpKernel& get_kernel() const { return kernel_; }
  /// Returns the posterior mean at each input, including the pending ones.
  const Eigen::ArrayXf& get_fitted_means() const { return fitted_means_; }

 private:
  GpKernel kernel_;
  EncodedPoints inputs_;
  // L, the lower factor of the inputs' noisy covariance.
  Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> cholesky_factor_;
  Eigen::VectorXf whitened_targets_;  // L^-1 * targets.
  Eigen::ArrayXf fitted_means_;
};

}  // namespace lehr
