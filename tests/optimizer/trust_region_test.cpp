// Compares the local model with analytic derivatives and with regression on explicit features.
#include <cmath>
#include <functional>

#include "optimizer/trust_region_step.h"
#include "tests/test_utils.h"

namespace lehr {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

MatrixXd sample_normal_matrix(Index row_count, Index column_count, Random& random) {
  MatrixXd matrix(row_count, column_count);
  for (double& x : matrix.reshaped()) x = random.sample_normal();
  return matrix;
}

LocalSamples sample_function(Index count, Index dimension,
                             const std::function<double(const VectorXd&)>& function) {
  Random random(1);
  LocalSamples samples{
      sample_normal_matrix(count, dimension, random) / std::sqrt(static_cast<double>(dimension)),
      VectorXd(count), std::vector<int>(count)};
  for (Index row = 0; row < count; ++row) samples.values[row] = function(samples.offsets.row(row));
  return samples;
}

TaylorModel fit_with_adapted_prior(const LocalSamples& samples) {
  TaylorPrior prior;
  for (int i = 0; i < 15; ++i) prior = TaylorModel(samples, prior).estimate_prior();
  return {samples, prior};
}

TEST(LinearAlgebra, FactorizationsReproduceTheMatrix) {
  Random random(1);
  const MatrixXd rows = sample_normal_matrix(37, 50, random);
  const MatrixXd matrix = multiply_matrices(rows, rows.transpose());
  const MatrixXd inverse =
      CholeskyFactor(compute_gram_matrix(rows)).compute_inverse().selfadjointView<Eigen::Lower>();
  EXPECT_TRUE(multiply_matrices(matrix, inverse).isIdentity(1e-10));
  const EigenDecomposition decomposition(matrix);
  EXPECT_TRUE(
      decomposition.compose_matrix(decomposition.values.inverse()).isApprox(inverse, 1e-10));
  EXPECT_FALSE(CholeskyFactor(-matrix).is_positive_definite());
}

TEST(TaylorModel, RecoversDerivativesOfCubicWithGroupOffset) {
  LocalSamples samples = sample_function(50, 2, [](const VectorXd& x) {
    return 0.1 * (x[0] - 2 * x[1] + 3 * x[0] * x[0] + x[0] * x[1] + 0.5 * std::pow(x[1], 3));
  });
  for (int row = 40; row < 50; ++row) {
    samples.groups[row] = 1;
    samples.values[row] += 0.5;
  }
  const TaylorModel model = fit_with_adapted_prior(samples);
  EXPECT_TRUE(
      model.compute_gradient(Eigen::Vector2d(0, 0)).isApprox(Eigen::Vector2d(0.1, -0.2), 1e-4));
  EXPECT_TRUE(
      model.compute_gradient(Eigen::Vector2d(1, 1)).isApprox(Eigen::Vector2d(0.8, 0.05), 1e-4));
  EXPECT_TRUE(model.compute_hessian().isApprox(Eigen::Matrix2d{{0.6, 0.1}, {0.1, 0}}, 1e-4));
  EXPECT_NEAR(model.predict_change(Eigen::Vector2d(1, 1)).mean, 0.35, 1e-4);
}

TEST(TaylorModel, PredictionMatchesBayesianLinearRegression) {
  const LocalSamples samples = sample_function(
      12, 1, [](const VectorXd& x) { return 0.3 * x[0] + 0.1 * std::sin(40 * x[0]); });
  const TaylorPrior prior{TaylorPrior::Vector{1, 0.1, 0.2, 0.3, 0.05, 0.01, 0.02, 0, 0}};
  const auto compute_features = [](double x) {
    return VectorXd{{1, x, x * x, std::pow(x, 3), std::pow(x, 4)}};
  };
  MatrixXd precision = VectorXd{{1, 1, 0.6, 0.05, 0.01}}.cwiseInverse().asDiagonal();
  VectorXd moments = VectorXd::Zero(5);
  for (Index row = 0; row < 12; ++row) {
    const VectorXd features = compute_features(samples.offsets(row, 0));
    precision += features.lazyProduct(features.transpose()) / 0.02;
    moments += features * samples.values[row] / 0.02;
  }
  const CholeskyFactor factor(precision);
  const VectorXd coefficients = factor.solve(moments);
  const double scale = (samples.values.squaredNorm() / 0.02 - moments.dot(coefficients)) / 12;
  const VectorXd change = compute_features(0.7) - compute_features(0);

  const TaylorModel::Prediction prediction =
      TaylorModel(samples, prior).predict_change(VectorXd{{0.7}});
  EXPECT_NEAR(prediction.mean, change.dot(coefficients), 1e-8);
  EXPECT_NEAR(prediction.stddev, std::sqrt(scale * change.dot(factor.solve(change))), 1e-8);
}

TEST(TaylorModel, RelevanceGradientSeparatesRelevantAxes) {
  const LocalSamples samples =
      sample_function(60, 30, [](const VectorXd& x) { return x[0] + x[1] + x[0] * x[1]; });
  const Eigen::ArrayXd gradient = TaylorModel(samples, {}).compute_relevance_gradient();
  EXPECT_GT(gradient.head(2).minCoeff(), 0.5);
  EXPECT_LT(gradient.tail(28).mean(), -0.3);
}

TEST(TrustRegionStep, ProjectionCompensatesForActiveBound) {
  // With x fixed at 1, (x - 2)^2 + (x - 2) * y + y^2 is minimal at y = 0.5.
  const StepBounds bounds{{0, 1}, Eigen::Vector2d(-1, -1), Eigen::Vector2d(1, 1)};
  const MatrixXd metric{{2, 1}, {1, 2}};
  EXPECT_TRUE(
      project_onto_box(Eigen::Vector2d(2, 0), metric, bounds).isApprox(Eigen::Vector2d(1, 0.5)));
  EXPECT_EQ(project_onto_box(Eigen::Vector2d(9, 0), metric, bounds), Eigen::Vector2d(1, 1));
}

}  // namespace
}  // namespace lehr
