// Compares the Gaussian process with the closed-form posterior in double precision.
#include "optimizer/gaussian_process.h"

#include <Eigen/LU>
#include <cmath>

#include "tests/test_utils.h"

namespace lehr {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

class GaussianProcessTest : public testing::Test {
 protected:
  std::vector<Point> sample_points(std::size_t count) {
    std::vector<Point> points(count);
    for (Point& point : points) point = space.sample_point(random);
    return points;
  }

  static VectorXd compute_targets(const std::vector<Point>& points) {
    VectorXd targets(points.size());
    for (Eigen::Index i = 0; i < targets.size(); ++i)
      targets[i] = std::sin(7 * points[i][0]) + (points[i][2] == 1 ? 1 : -0.5);
    return targets;
  }

  MatrixXd compute_reference_covariance(const std::vector<Point>& a,
                                        const std::vector<Point>& b) const {
    return MatrixXd::NullaryExpr(std::ssize(a), std::ssize(b), [&](Eigen::Index i, Eigen::Index j) {
      double scaled_squared_distance = 0;
      double additive_term = 0;
      for (int axis = 0; axis < 3; ++axis) {
        const double distance =
            axis == 2 ? static_cast<double>(a[i][2] != b[j][2]) : a[i][axis] - b[j][axis];
        scaled_squared_distance += kernel.relevance[axis] * distance * distance;
        additive_term +=
            1 /
            (1 + kernel.additive_relevance_scale * kernel.relevance[axis] * distance * distance) /
            3;
      }
      const double r = std::sqrt(5 * scaled_squared_distance);
      return 1 + kernel.matern_variance * (1 + r + r * r / 3) * std::exp(-r) +
             kernel.additive_variance * additive_term;
    });
  }

  Space space = make_space(
      R"({"x": {"type": "float", "low": 0, "high": 1},
          "irrelevant": {"type": "float", "low": 0, "high": 1},
          "c": {"type": "choice", "values": ["a", "b", "c"]}})");
  GpKernel kernel{Eigen::Array3f(9, 0.5, 2), 0.7F, 1.3F, 0.01F, 2};
  Random random{1};
};

TEST_F(GaussianProcessTest, PredictionMatchesReferencePosterior) {
  const std::vector<Point> observed = sample_points(30);
  const std::vector<Point> queries = sample_points(11);
  const MatrixXd inverse = (compute_reference_covariance(observed, observed) +
                            kernel.noise_variance * MatrixXd::Identity(30, 30))
                               .inverse();
  const MatrixXd cross_covariance = compute_reference_covariance(queries, observed);
  const VectorXd mean = cross_covariance * inverse * compute_targets(observed);
  const VectorXd variance = (compute_reference_covariance(queries, queries) -
                             cross_covariance * inverse * cross_covariance.transpose())
                                .diagonal();

  const GpPrediction prediction =
      GaussianProcess(kernel, {space, observed}, compute_targets(observed))
          .predict({space, queries});
  for (int i = 0; i < 11; ++i) {
    EXPECT_NEAR(prediction.mean[i], mean[i], 1e-3);
    EXPECT_NEAR(prediction.stddev[i], std::sqrt(variance[i]), 1e-3);
  }
}

TEST_F(GaussianProcessTest, PendingPointKeepsMeanAndReducesStddev) {
  std::vector<Point> points = sample_points(6);
  const VectorXd targets = compute_targets(points);
  const std::vector<Point> queries = sample_points(2);
  const GpPrediction before =
      GaussianProcess(kernel, {space, points}, targets).predict({space, queries});
  points.push_back(queries[0]);
  const GaussianProcess process(kernel, {space, points}, targets);
  const GpPrediction after = process.predict({space, queries});
  EXPECT_NEAR(after.mean[1], before.mean[1], 1e-4);
  EXPECT_NEAR(process.get_fitted_means()[6], before.mean[0], 1e-4);
  EXPECT_GT(before.stddev[0], 0.3);
  EXPECT_LT(after.stddev[0], 0.1);
}

TEST_F(GaussianProcessTest, FitRecoversAxisRelevanceAndNoise) {
  const std::vector<Point> points = sample_points(100);
  VectorXd targets = compute_targets(points);
  const GpKernel noiseless_kernel = GpKernel::fit({space, points}, targets, true);
  EXPECT_GT(noiseless_kernel.relevance[0], 30 * noiseless_kernel.relevance[1]);
  EXPECT_LT(noiseless_kernel.noise_variance, 1e-3);
  for (double& target : targets) target += 0.3 * random.sample_normal();
  EXPECT_NEAR(std::sqrt(GpKernel::fit({space, points}, targets, true).noise_variance), 0.3, 0.06);
}

}  // namespace
}  // namespace lehr
