#include "optimizer/trust_region.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "optimizer/penalties.h"

namespace lehr {
namespace {

using Eigen::ArrayXd;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

// The model is fitted to this many trials per coefficient of a quadratic function, within bounds.
constexpr double kSamplesPerCoefficient = 1.4;
constexpr double kMinSampleCount = 16;
constexpr double kMaxSampleCount = 200;
constexpr Index kMinFitSampleCount = 6;
// The metric is adapted after this many trials, plus one per kAxesPerAdaptationTrial axes.
constexpr Index kBaseAdaptationInterval = 3;
constexpr Index kAxesPerAdaptationTrial = 10;
// In more dimensions the samples do not determine a full metric, so it is diagonal.
constexpr Index kMaxFullMetricDimension = 24;
// An adaptation multiplies the metric by a factor raised to the rate. It then raises the metric to
// 1 - decay, which removes a shape that the trials no longer support.
constexpr double kFullMetricRate = 0.2;
constexpr double kFullMetricDecay = 0.08;
constexpr double kDiagonalMetricRate = 2;
constexpr double kDiagonalMetricDecay = 0.05;
constexpr double kMinRelativeCurvature = 0.1;
constexpr double kMinMetricEigenvalue = 1e-7;

std::size_t get_sample_count(Index dimension) {
  const double coefficient_count = static_cast<double>((dimension + 1) * (dimension + 2)) / 2;
  return static_cast<std::size_t>(
      std::clamp(kSamplesPerCoefficient * coefficient_count, kMinSampleCount, kMaxSampleCount));
}

/// Converts the eigenvalues of a metric to those of its normalized, decayed square root.
ArrayXd compute_whitening_values(const ArrayXd& eigenvalues, double decay) {
  return (eigenvalues / eigenvalues.maxCoeff()).max(kMinMetricEigenvalue).pow((1 - decay) / 2);
}

}  // namespace

TrustRegion::TrustRegion(Index dimension)
    : sample_count_(get_sample_count(dimension)),
      whitening_(MatrixXd::Identity(dimension, dimension)) {}

void TrustRegion::add_trial(LocalTrial trial, bool is_new_center) {
  if (is_new_center) center_ = trial;
  whitened_positions_.emplace_back(whitening_ * trial.position);
  trials_.push_back(std::move(trial));
  const Index interval = kBaseAdaptationInterval + whitening_.rows() / kAxesPerAdaptationTrial;
  if (!center_ || ++trials_since_adaptation_ < interval) return;

  trials_since_adaptation_ = 0;
  if (const std::optional<LocalFit> fit = fit_model()) {
    prior_ = fit->model.estimate_prior();
    if (whitening_.rows() > kMaxFullMetricDimension) {
      adapt_diagonal_metric(fit->model);
    } else {
      adapt_full_metric(fit->model);
    }
  }
  if (trials_.size() > 3 * sample_count_) evict_trials();
  whitened_positions_.resize(trials_.size());
  for (std::size_t i = 0; i < trials_.size(); ++i)
    whitened_positions_[i] = whitening_ * trials_[i].position;
}

std::vector<std::size_t> TrustRegion::find_nearest_trials(std::size_t max_count) const {
  if (!center_) return {};
  std::vector<double> losses(trials_.size());
  std::ranges::transform(trials_, losses.begin(), &LocalTrial::loss);
  const PenaltyDetector penalties(std::move(losses));
  const VectorXd center = whitening_ * center_->position;
  std::vector<std::pair<double, std::size_t>> distances;
  for (std::size_t i = 0; i < trials_.size(); ++i) {
    if (!penalties.is_penalty(trials_[i].loss))
      distances.emplace_back((whitened_positions_[i] - center).squaredNorm(), i);
  }
  std::ranges::sort(distances);
  const auto indices = distances | std::views::take(max_count) | std::views::values;
  return {indices.begin(), indices.end()};
}

void TrustRegion::evict_trials() {
  std::vector<LocalTrial> retained;
  for (const std::size_t index : find_nearest_trials(2 * sample_count_))
    retained.push_back(std::move(trials_[index]));
  trials_ = std::move(retained);
}

std::optional<LocalFit> TrustRegion::fit_model() const {
  const std::vector<std::size_t> indices = find_nearest_trials(sample_count_);
  const Index count = std::ssize(indices);
  if (!center_ || count < kMinFitSampleCount) return std::nullopt;

  LocalSamples samples{MatrixXd(count, whitening_.rows()), VectorXd(count)};
  std::map<std::size_t, int> groups{{center_->group_hash, 0}};
  const VectorXd center = whitening_ * center_->position;
  for (Index row = 0; row < count; ++row) {
    const LocalTrial& trial = trials_[indices[row]];
    samples.offsets.row(row) = whitened_positions_[indices[row]] - center;
    samples.values[row] =
        trial.loss / 2 - center_->loss / 2;  // Halved, so that it cannot overflow.
    samples.groups.push_back(
        groups.emplace(trial.group_hash, static_cast<int>(groups.size())).first->second);
  }
  const double median_distance = samples.offsets.row(count / 2).norm();
  samples.offsets /= median_distance;
  samples.values /= samples.values.cwiseAbs().maxCoeff();
  if (!samples.offsets.allFinite() || !samples.values.allFinite()) return std::nullopt;
  const double spacing = samples.offsets.row(std::min(count / 2, whitening_.rows() + 2)).norm();
  return LocalFit{{std::move(samples), prior_}, whitening_ / median_distance, spacing};
}

/// Takes a gradient step on the marginal likelihood (automatic relevance determination).
void TrustRegion::adapt_diagonal_metric(const TaylorModel& model) {
  const ArrayXd factors = (kDiagonalMetricRate * model.compute_relevance_gradient()).exp();
  if (!factors.allFinite()) return;
  whitening_.diagonal() = compute_whitening_values(whitening_.diagonal().array().square() * factors,
                                                   kDiagonalMetricDecay);
}

/// In whitened coordinates, the Hessian is isotropic if the metric is proportional to it. The
/// gradient counts as curvature too, so that an axis with a linear effect stays relevant.
void TrustRegion::adapt_full_metric(const TaylorModel& model) {
  const MatrixXd hessian = model.compute_hessian();
  const VectorXd gradient = model.compute_gradient(VectorXd::Zero(hessian.rows()));
  const MatrixXd squared_curvature =
      multiply_matrices(hessian, hessian) + gradient.lazyProduct(gradient.transpose());
  if (!squared_curvature.allFinite() || squared_curvature.trace() <= 0) return;

  const EigenDecomposition decomposition(squared_curvature);
  const ArrayXd curvatures = decomposition.values.max(0).sqrt();
  const MatrixXd factors = decomposition.compose_matrix(
      (curvatures / curvatures.mean()).max(kMinRelativeCurvature).pow(kFullMetricRate));
  const EigenDecomposition metric(
      multiply_matrices(multiply_matrices(whitening_, factors), whitening_));
  whitening_ = metric.compose_matrix(compute_whitening_values(metric.values, kFullMetricDecay));
}

}  // namespace lehr
