// Bayesian regression of a function's Taylor expansion from samples around the origin.
#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <vector>

#include "optimizer/linear_algebra.h"

namespace lehr {

/// Samples of a function, relative to the point at which it is expanded.
struct LocalSamples {
  Eigen::MatrixXd offsets;  ///< One row per sample. The median row should have a norm near 1.
  Eigen::VectorXd values;   ///< The largest magnitude should be near 1.
  /// Samples of different groups have different intercepts. Group 0 is the function to predict.
  std::vector<int> groups;
};

/// The prior variances of the terms of the expansion, up to a common factor.
struct TaylorPrior {
  enum Term : std::uint8_t {
    linear,
    isotropic,  ///< A multiple of |x|^2.
    diagonal,   ///< The squares of the coordinates.
    quadratic,
    cubic,
    quartic,
    noise,
    linear_noise,  ///< Noise whose standard deviation is proportional to |x|.
    cubic_noise,   ///< Noise whose standard deviation is proportional to |x|^3.
    term_count
  };
  using Vector = Eigen::Array<double, term_count, 1>;

  Vector variances{1, 1, 1, 0.3, 1e-2, 1e-3, 1e-3, 1e-3, 1e-3};
};

/// A Gaussian process with a polynomial kernel, in double precision. It needs no minimum number of
/// samples: a coefficient that they do not determine stays at 0. If a monotonic warping of the
/// values fits much better, it models the warped values.
class TaylorModel {
 public:
  TaylorModel(LocalSamples samples, const TaylorPrior& prior);

  struct Prediction {
    double mean = 0;
    double stddev = 0;
  };
  /// Returns the posterior of f(offset) - f(0), without noise.
  Prediction predict_change(const Eigen::VectorXd& offset) const;
  /// Returns the gradient of the posterior mean at `offset`.
  Eigen::VectorXd compute_gradient(const Eigen::VectorXd& offset) const;
  /// Returns the Hessian of the posterior mean at the origin.
  Eigen::MatrixXd compute_hessian() const;
  /// Returns the prior after one step of MacKay's fixed-point iteration, which maximizes the
  /// marginal likelihood.
  TaylorPrior estimate_prior() const;
  /// Returns for each coordinate the derivative of the log marginal likelihood with respect to the
  /// log of its squared scale, normalized to [-1, 1]. It is negative for an irrelevant coordinate.
  Eigen::ArrayXd compute_relevance_gradient() const;

 private:
  TaylorPrior::Vector evaluate_terms(Eigen::Index row, Eigen::Index column) const;
  Eigen::MatrixXd compute_covariance() const;
  double compute_kernel_slope(double product) const;

  LocalSamples samples_;
  TaylorPrior::Vector variances_;
  Eigen::MatrixXd squares_;          // The squares of the offsets' coordinates.
  Eigen::MatrixXd products_;         // The Gram matrix of the offsets.
  Eigen::MatrixXd square_products_;  // The Gram matrix of `squares_`.
  Eigen::VectorXd squared_norms_;
  CholeskyFactor factor_;
  Eigen::VectorXd weights_;  // covariance^-1 * warped values.
  double scale_ = 0;         // The maximum likelihood estimate of the variances' common factor.
};

}  // namespace lehr
