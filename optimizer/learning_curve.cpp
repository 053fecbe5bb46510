#include "optimizer/learning_curve.h"

#include <algorithm>
#include <cmath>

namespace lehr {
namespace {

// A trend is fitted to at most this many evenly spaced steps.
constexpr long kMaxTrendSamples = 16;
// The noise is estimated from at least this many differences, if the curve has them.
constexpr long kMinNoiseSamples = 3;

}  // namespace

void LearningCurve::add_loss(double loss) {
  losses_.push_back(loss);
  min_loss_ = std::min(min_loss_, loss);
}

CurveTrend LearningCurve::compute_trend(double fraction) const {
  const long step_count = std::ssize(losses_);
  if (step_count == 1) return {losses_[0]};
  const long last_step = std::clamp(std::lround(fraction * get_step_count()), 2L, step_count);
  const long first_step = last_step / 2;
  const long stride = (last_step - first_step) / kMaxTrendSamples + 1;
  // Relative to the last loss, so that a large common offset costs no precision.
  const double last_loss = losses_[last_step - 1];

  double count = 0;
  double sum_x = 0;
  double sum_y = 0;
  double sum_xx = 0;
  double sum_xy = 0;
  for (long step = last_step; step >= first_step; step -= stride) {
    const double x = std::log2(static_cast<double>(last_step) / static_cast<double>(step));
    const double y = losses_[step - 1] - last_loss;
    ++count;
    sum_x += x;
    sum_y += y;
    sum_xx += x * x;
    sum_xy += x * y;
  }
  const double slope = (count * sum_xy - sum_x * sum_y) / (count * sum_xx - sum_x * sum_x);

  double difference_count = 0;
  double squared_increases = 0;
  const long noise_start = std::max(1L, std::min(first_step, last_step - kMinNoiseSamples));
  for (long step = last_step; step - stride >= noise_start; step -= stride) {
    ++difference_count;
    squared_increases += std::pow(std::max(losses_[step - 1] - losses_[step - stride - 1], 0.0), 2);
  }
  return {.loss = last_loss + (sum_y - slope * sum_x) / count,
          .gain_per_doubling = slope,
          .noise = std::sqrt(2 * squared_increases / difference_count),
          .total_change = std::abs(losses_[0] - last_loss)};
}

LearningCurve LearningCurve::downsample_curve(std::size_t max_step_count) const {
  if (losses_.size() <= max_step_count) return *this;
  LearningCurve downsampled;
  downsampled.add_loss(losses_[0]);
  for (std::size_t step = 2; step <= max_step_count; ++step)
    downsampled.add_loss(losses_[step * losses_.size() / max_step_count - 1]);
  return downsampled;
}

}  // namespace lehr
