#include "optimizer/penalties.h"

#include <algorithm>
#include <cmath>

namespace lehr {
namespace {

// Outliers start at a loss that is this many times as far from the best as the next better loss.
constexpr double kMinGapRatio = 1000;
// A smaller ratio suffices for a plateau: several losses within kMaxPlateauRatio of the worst.
constexpr double kMinPlateauGapRatio = 10;
constexpr double kMaxPlateauRatio = 1.01;
// Two losses can be close by chance, so a gap needs this many below it, unless a plateau follows.
constexpr std::size_t kMinInlierCount = 3;
// A converged search also leaves a gap, above a cluster of nearly equal losses. Without a plateau,
// the inliers must therefore be this fraction of the sample, and the outliers must exceed the best
// loss by this multiple of its magnitude.
constexpr double kMinInlierFraction = 0.25;
constexpr double kMinRelativeExcess = 10;
// A constant of any size is a penalty if it occurs this often, while other losses rarely repeat.
constexpr std::size_t kMinRepeatCount = 3;
constexpr double kMinDistinctFraction = 0.9;

/// Returns the number of leading losses in `sorted` that are not outliers.
std::size_t count_inliers(const std::vector<double>& sorted) {
  // Half of the distance from the best loss, which cannot overflow.
  const auto get_excess = [&](std::size_t i) { return sorted[i] / 2 - sorted[0] / 2; };
  for (std::size_t i = 2; i < sorted.size(); ++i) {
    if (get_excess(i - 1) == 0) continue;
    const double gap_ratio = get_excess(i) / get_excess(i - 1);
    const bool is_plateau =
        i + 1 < sorted.size() && get_excess(sorted.size() - 1) / get_excess(i) <= kMaxPlateauRatio;
    const bool is_outlier =
        gap_ratio > kMinGapRatio && i >= kMinInlierCount &&
        static_cast<double>(i) >= kMinInlierFraction * static_cast<double>(sorted.size()) &&
        get_excess(i) / kMinRelativeExcess > std::abs(sorted[0]) / 2;
    if (is_plateau ? gap_ratio > kMinPlateauGapRatio : is_outlier) return i;
  }
  return sorted.size();
}

/// Returns the most frequent loss in `sorted` if it is a penalty.
std::optional<double> find_repeated_loss(const std::vector<double>& sorted) {
  std::size_t distinct_count = 0;
  std::size_t mode_index = 0;
  std::size_t mode_count = 0;
  for (std::size_t begin = 0, end = 0; begin < sorted.size(); begin = end, ++distinct_count) {
    while (end < sorted.size() && sorted[end] == sorted[begin]) ++end;
    if (end - begin < mode_count) continue;
    mode_index = begin;
    mode_count = end - begin;
  }
  const std::size_t other_count = sorted.size() - mode_count;
  const bool is_penalty = mode_count >= kMinRepeatCount && other_count >= kMinInlierCount &&
                          2 * mode_index > other_count &&
                          static_cast<double>(distinct_count - 1) >=
                              kMinDistinctFraction * static_cast<double>(other_count);
  return is_penalty ? std::optional(sorted[mode_index]) : std::nullopt;
}

}  // namespace

PenaltyDetector::PenaltyDetector(std::vector<double> losses) {
  std::ranges::sort(losses);
  if (const std::size_t inlier_count = count_inliers(losses); inlier_count < losses.size()) {
    max_inlier_ = losses[inlier_count - 1];
    losses.resize(inlier_count);
  }
  repeated_loss_ = find_repeated_loss(losses);
}

}  // namespace lehr
