#include "optimizer/taylor_model.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace lehr {
namespace {

// Relative to the diagonal. It keeps the covariance matrix positive definite.
constexpr double kTaylorJitter = 1e-12;
// The variance of the difference between the slopes of another group and of group 0.
constexpr double kGroupSlopeVariance = 0.01;
// A term keeps its variance if the samples determine fewer of its coefficients than about this.
constexpr double kPseudoCount = 0.1;
constexpr double kMaxVarianceChange = 4;
// The variances are relative to the largest one of the terms up to the second order.
constexpr double kMinLowOrderVariance = 1e-2;
constexpr double kMinVariance = 1e-10;
constexpr double kMaxVariance = 10;

// The candidate warpings are Box-Cox transformations of 1 + value / offset. The power 2 makes a
// cone quadratic, and the power near 0 tames a function that grows faster than a polynomial.
constexpr std::array kWarpPowers{0.01, 2.0};
constexpr std::array kWarpOffsets{0.03, 0.1, 0.3, 1.0, 3.0};
// A warping must raise the log likelihood by this much.
constexpr double kMinWarpEvidence = 4;

/// Returns `values` under the warping that maximizes their marginal likelihood.
Eigen::VectorXd warp_values(const Eigen::VectorXd& values, const CholeskyFactor& covariance) {
  // The negative log likelihood per sample, up to a constant and without the warping's Jacobian.
  const auto compute_cost = [&](const Eigen::VectorXd& targets) {
    return std::log(covariance.solve_lower(targets).norm());
  };
  Eigen::VectorXd best = values;
  double best_cost = compute_cost(values) - kMinWarpEvidence / static_cast<double>(values.size());
  for (const double offset : kWarpOffsets) {
    const Eigen::ArrayXd logs = (1 + (values.array() - values.minCoeff()) / offset).log();
    for (const double power : kWarpPowers) {
      const Eigen::VectorXd warped = ((power * logs).exp() - 1) * offset / power;
      const double cost = compute_cost(warped) - (power - 1) * logs.mean();
      if (cost < best_cost) {
        best_cost = cost;
        best = warped / warped.maxCoeff();
      }
    }
  }
  return best;
}

}  // namespace

using Eigen::ArrayXd;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

TaylorModel::TaylorModel(LocalSamples samples, const TaylorPrior& prior)
    : samples_(std::move(samples)),
      variances_(prior.variances),
      squares_(samples_.offsets.cwiseAbs2()),
      products_(compute_gram_matrix(samples_.offsets)),
      square_products_(compute_gram_matrix(squares_)),
      squared_norms_(products_.diagonal()),
      factor_(compute_covariance()) {
  const VectorXd targets = warp_values(samples_.values, factor_);
  weights_ = factor_.solve(targets);
  scale_ = weights_.dot(targets) / static_cast<double>(targets.size());
}

/// Returns each term's covariance of two samples at unit variance. Requires `row` >= `column`.
TaylorPrior::Vector TaylorModel::evaluate_terms(Index row, Index column) const {
  const double product = products_(row, column);
  const double square = product * product;
  const double identity = row == column ? 1 : 0;
  return {product,
          squared_norms_[row] * squared_norms_[column],
          square_products_(row, column),
          square,
          square * product,
          square * square,
          identity,
          identity * product,
          identity * square * product};
}

MatrixXd TaylorModel::compute_covariance() const {
  const Index count = products_.rows();
  const std::vector<int>& groups = samples_.groups;
  MatrixXd covariance = MatrixXd::Zero(count, count);
  for (Index column = 0; column < count; ++column) {
    for (Index row = column; row < count; ++row) {
      covariance(row, column) = (variances_ * evaluate_terms(row, column)).sum() +
                                (groups[row] == groups[column] ? 1 : 0);
    }
    covariance(column, column) *= 1 + kTaylorJitter;
    if (groups[column] != 0)
      covariance(column, column) += kGroupSlopeVariance * squared_norms_[column];
  }
  return covariance;
}

TaylorModel::Prediction TaylorModel::predict_change(const VectorXd& offset) const {
  using enum TaylorPrior::Term;
  const auto sum_powers = [&](const auto& product) {
    return product * (variances_[linear] +
                      product * (variances_[quadratic] +
                                 product * (variances_[cubic] + product * variances_[quartic])));
  };
  const VectorXd squares = offset.cwiseAbs2();
  const double squared_norm = squares.sum();
  const ArrayXd products = samples_.offsets * offset;
  const VectorXd covariances = sum_powers(products).matrix() +
                               variances_[isotropic] * squared_norm * squared_norms_ +
                               variances_[diagonal] * (squares_ * squares);
  const double prior_variance = sum_powers(squared_norm) +
                                variances_[isotropic] * squared_norm * squared_norm +
                                variances_[diagonal] * squares.squaredNorm();
  const double variance = prior_variance - factor_.solve_lower(covariances).squaredNorm();
  return {covariances.dot(weights_), std::sqrt(std::max(scale_ * variance, 0.0))};
}

/// Returns the derivative of the kernel with respect to the inner product of two offsets.
double TaylorModel::compute_kernel_slope(double product) const {
  using enum TaylorPrior::Term;
  return variances_[linear] +
         product * (2 * variances_[quadratic] +
                    product * (3 * variances_[cubic] + product * 4 * variances_[quartic]));
}

VectorXd TaylorModel::compute_gradient(const VectorXd& offset) const {
  using enum TaylorPrior::Term;
  const VectorXd products = samples_.offsets * offset;
  const VectorXd factors = weights_.cwiseProduct(
      products.unaryExpr([&](double product) { return compute_kernel_slope(product); }));
  const VectorXd moments = squares_.transpose() * weights_;
  return samples_.offsets.transpose() * factors +
         2 * (variances_[isotropic] * moments.sum() * offset +
              variances_[diagonal] * moments.cwiseProduct(offset));
}

MatrixXd TaylorModel::compute_hessian() const {
  using enum TaylorPrior::Term;
  const MatrixXd moments =
      multiply_matrices(samples_.offsets.transpose(), weights_.asDiagonal() * samples_.offsets);
  MatrixXd hessian = 2 * variances_[quadratic] * moments;
  hessian.diagonal().array() += 2 * (variances_[isotropic] * moments.trace() +
                                     variances_[diagonal] * moments.diagonal().array());
  return hessian;
}

TaylorPrior TaylorModel::estimate_prior() const {
  const MatrixXd precision = factor_.compute_inverse();
  TaylorPrior::Vector observed = TaylorPrior::Vector::Zero();
  TaylorPrior::Vector expected = TaylorPrior::Vector::Zero();
  for (Index column = 0; column < weights_.size(); ++column) {
    for (Index row = column; row < weights_.size(); ++row) {
      const TaylorPrior::Vector terms = (row == column ? 1 : 2) * evaluate_terms(row, column);
      observed += weights_[row] * weights_[column] * terms;
      expected += precision(row, column) * terms;
    }
  }
  const TaylorPrior::Vector ratios = ((variances_ * observed / scale_).max(0) + kPseudoCount) /
                                     ((variances_ * expected).max(0) + kPseudoCount);
  if (!ratios.allFinite()) return {variances_};
  TaylorPrior::Vector variances =
      variances_ * ratios.max(1 / kMaxVarianceChange).min(kMaxVarianceChange);
  auto low_order = variances.head<TaylorPrior::cubic>();
  variances /= low_order.maxCoeff();
  low_order = low_order.max(kMinLowOrderVariance);
  return {variances.max(kMinVariance).min(kMaxVariance)};
}

ArrayXd TaylorModel::compute_relevance_gradient() const {
  using enum TaylorPrior::Term;
  const MatrixXd& offsets = samples_.offsets;
  const MatrixXd precision = factor_.compute_inverse().selfadjointView<Eigen::Lower>();
  const MatrixXd products = products_.selfadjointView<Eigen::Lower>();
  const MatrixXd slopes =
      products.unaryExpr([&](double product) { return compute_kernel_slope(product); });
  // Returns column' * matrix * column for each column.
  const auto compute_forms = [](const MatrixXd& matrix, const MatrixXd& columns) -> ArrayXd {
    return multiply_matrices(matrix, columns).cwiseProduct(columns).colwise().sum().transpose();
  };
  const ArrayXd moments = squares_.transpose() * weights_;
  const ArrayXd observed = (compute_forms(slopes, weights_.asDiagonal() * offsets) +
                            2 * variances_[diagonal] * moments.square()) /
                           scale_;
  const ArrayXd expected = compute_forms(slopes.cwiseProduct(precision), offsets) +
                           2 * variances_[diagonal] * compute_forms(precision, squares_);
  const VectorXd norm_weights = precision * squared_norms_;
  const ArrayXd isotropic_part =
      2 * variances_[isotropic] *
      (moments * moments.sum() / scale_ - (squares_.transpose() * norm_weights).array());
  return ((observed - expected + isotropic_part) / (observed.abs() + expected.abs() + kPseudoCount))
      .max(-1)
      .min(1);
}

}  // namespace lehr
