#include "optimizer/discrete_model.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace lehr {
namespace {

// At this many samples, all but the most recent ones and the best of the others are evicted.
constexpr std::size_t kSampleCapacity = 1024;
constexpr std::ptrdiff_t kRecentSampleCount = 512;
constexpr std::ptrdiff_t kEliteSampleCount = 192;

// The kernel is fitted at this many samples, and again whenever their number has grown by
// kRefitGrowth. It uses the most recent kMaxKernelSamples of them.
constexpr std::size_t kFirstFitCount = 24;
constexpr double kRefitGrowth = 1.9;
constexpr std::size_t kMaxKernelSamples = 200;

// Values of an ordered axis that differ by this fraction of its range are as distant as choices.
constexpr double kOrderedCorrelationRange = 0.45;
// A failure or a penalty is imputed this many standard deviations above its prediction. Isolated
// failures therefore have little effect, and a failing region accumulates a high prediction.
constexpr double kFailureResidual = 1.5;

}  // namespace

void DiscreteModel::add_trial(const Point& point, const TrialResult& result) {
  samples_.push_back({point, result.losses.empty() ? std::nullopt : std::optional(result.losses[0]),
                      result.is_forecast});
  const bool is_full = samples_.size() == kSampleCapacity;
  if (is_full) evict_samples();
  const auto next_fit_count =
      static_cast<std::size_t>(kRefitGrowth * static_cast<double>(fit_count_));
  if (is_full || samples_.size() >= std::max(kFirstFitCount, next_fit_count)) {
    fit_count_ = samples_.size();
    is_kernel_outdated_ = true;
  }
}

void DiscreteModel::evict_samples() {
  const auto first_recent = samples_.end() - kRecentSampleCount;
  std::ranges::stable_sort(samples_.begin(), first_recent, {}, [](const Sample& sample) {
    return sample.loss.value_or(std::numeric_limits<double>::infinity());
  });
  samples_.erase(samples_.begin() + kEliteSampleCount, first_recent);
}

bool DiscreteModel::update_posterior() {
  if (is_kernel_outdated_) fit_kernel();
  if (!has_kernel_) return false;
  while (row_count_ < std::ssize(samples_)) append_row(samples_[row_count_]);
  weights_ = cholesky_factor_.topLeftCorner(row_count_, row_count_)
                 .triangularView<Eigen::Upper>()
                 .solve(whitened_targets_.head(row_count_));
  return residual_count_ > 0;
}

void DiscreteModel::fit_kernel() {
  is_kernel_outdated_ = false;
  has_kernel_ = false;
  std::vector<const Sample*> selected;
  std::vector<double> losses;
  for (const Sample& sample : std::span(samples_).first(fit_count_)) {
    if (!sample.loss) continue;
    selected.push_back(&sample);
    losses.push_back(*sample.loss);
  }
  const std::optional<LossTransform> fitted = LossTransform::fit(std::exchange(losses, {}));
  if (!fitted) return;
  const LossTransform& transform = *fitted;
  std::erase_if(selected,
                [&](const Sample* sample) { return transform.is_outlier(*sample->loss); });
  if (selected.size() > kMaxKernelSamples)
    selected.erase(selected.begin(), selected.end() - kMaxKernelSamples);

  Eigen::ArrayXXf codes(selected.size(), space_->get_axes().size());
  for (Eigen::Index row = 0; row < codes.rows(); ++row) {
    losses.push_back(selected[row]->loss.value_or(0));  // Each selected sample has a loss.
    for (Eigen::Index axis = 0; axis < codes.cols(); ++axis)
      codes(row, axis) = encode_coordinate(axis, selected[row]->point[axis]);
  }
  kernel_ = DiscreteKernel::fit(codes, losses, transform);
  has_kernel_ = true;
  row_count_ = 0;
  squared_residual_sum_ = 0;
  residual_count_ = 0;
  codes_.resize(kSampleCapacity, codes.cols());
  cholesky_factor_.resize(kSampleCapacity, kSampleCapacity);
  whitened_targets_.resize(kSampleCapacity);
}

void DiscreteModel::append_row(const Sample& sample) {
  const Eigen::Index row = row_count_;
  Eigen::VectorXf projection = (-compute_distances(sample.point)).exp() + 1;
  cholesky_factor_.topLeftCorner(row, row).transpose().triangularView<Eigen::Lower>().solveInPlace(
      projection);
  const bool has_target = sample.loss && !get_transform().is_outlier(*sample.loss);
  const bool is_exact = has_target && !sample.is_forecast;
  // A forecast or an imputed target is about as uncertain as the effect of one axis.
  const float noise_variance = kernel_.noise_variance + (is_exact ? 0 : kernel_.relevance.mean());
  const float stddev =
      std::sqrt(std::max(noise_variance, 2 + noise_variance - projection.squaredNorm()));
  // The trials concentrate at low losses, so the worst of them is the most typical of the space.
  const double prior_mean = get_transform().to_target(get_transform().max_loss);
  const double residual =
      has_target
          ? (get_transform().to_target(*sample.loss) - prior_mean -
             projection.dot(whitened_targets_.head(row))) /
                stddev
          : kFailureResidual * std::sqrt(squared_residual_sum_ / std::max(residual_count_, 1));

  cholesky_factor_.col(row).head(row) = projection;
  cholesky_factor_(row, row) = stddev;
  whitened_targets_[row] = static_cast<float>(residual);
  for (Eigen::Index axis = 0; axis < codes_.cols(); ++axis)
    codes_(row, axis) = encode_coordinate(axis, sample.point[axis]);
  if (has_target) {
    squared_residual_sum_ += residual * residual;
    ++residual_count_;
  }
  ++row_count_;
}

float DiscreteModel::encode_coordinate(Eigen::Index axis, double coordinate) const {
  if (coordinate == kInactive) return -1;
  const Domain& domain = space_->get_axes()[axis].domain;
  return static_cast<float>(domain.kind == Domain::Kind::choice
                                ? coordinate
                                : domain.to_unit(coordinate) / kOrderedCorrelationRange);
}

Eigen::ArrayXf DiscreteModel::compute_distances(const Point& point) const {
  Eigen::ArrayXf distances = Eigen::ArrayXf::Zero(row_count_);
  for (Eigen::Index axis = 0; axis < codes_.cols(); ++axis) {
    distances +=
        kernel_.relevance[axis] * compute_axis_distances(codes_.col(axis).head(row_count_),
                                                         encode_coordinate(axis, point[axis]));
  }
  return distances;
}

DiscreteModel::Query DiscreteModel::predict(Point point) const {
  Eigen::ArrayXf distances = compute_distances(point);
  const double mean = ((-distances).exp() * weights_.array()).sum();
  return {std::move(point), std::move(distances), mean};
}

DiscreteModel::Query DiscreteModel::predict_move(const Query& from, Point point) const {
  Eigen::ArrayXf distances = from.distances;
  for (Eigen::Index axis = 0; axis < codes_.cols(); ++axis) {
    if (point[axis] == from.point[axis]) continue;
    const auto codes = codes_.col(axis).head(row_count_);
    distances += kernel_.relevance[axis] *
                 (compute_axis_distances(codes, encode_coordinate(axis, point[axis])) -
                  compute_axis_distances(codes, encode_coordinate(axis, from.point[axis])));
  }
  const double mean = ((-distances).exp() * weights_.array()).sum();
  return {std::move(point), std::move(distances), mean};
}

double DiscreteModel::estimate_move_stddev() const {
  const double typical_relevance = std::exp(kernel_.relevance.log().mean());
  return std::sqrt(2 * typical_relevance * squared_residual_sum_ / residual_count_);
}

}  // namespace lehr
