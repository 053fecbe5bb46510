#include "optimizer/output_warping.h"

#include <algorithm>
#include <cmath>

namespace lehr {
namespace {

constexpr double kMaxNormalizedLoss = 1e12;
// The warping is log(normalized loss + offset).
constexpr double kWarpOffset = 0.5;

std::vector<double> sort_present_losses(std::span<const std::optional<double>> losses) {
  std::vector<double> sorted;
  for (const std::optional<double>& loss : losses) {
    if (loss) sorted.push_back(*loss);
  }
  std::ranges::sort(sorted);
  return sorted;
}

/// Halves both losses before the subtraction, so that it cannot overflow.
double compute_half_difference(double loss, double best) { return loss / 2 - best / 2; }

}  // namespace

std::vector<double> normalize_losses(std::span<const std::optional<double>> losses) {
  const std::vector<double> sorted = sort_present_losses(losses);
  if (sorted.empty()) return std::vector<double>(losses.size());
  const double best = sorted.front();
  const auto second_best = std::ranges::upper_bound(sorted, best);
  const double scale =
      second_best == sorted.end()
          ? 1
          : compute_half_difference(std::max(sorted[sorted.size() / 2], *second_best), best);
  const auto normalize_loss = [&](double loss) {
    return std::min(compute_half_difference(loss, best) / scale, kMaxNormalizedLoss);
  };
  const double worst = std::max(normalize_loss(sorted.back()), 1.0);
  std::vector<double> normalized;
  normalized.reserve(losses.size());
  for (const std::optional<double>& loss : losses)
    normalized.push_back(loss ? normalize_loss(*loss) : worst);
  return normalized;
}

std::vector<double> warp_losses(std::span<const std::optional<double>> losses) {
  std::vector<double> targets = normalize_losses(losses);
  for (double& target : targets) target = std::log(target + kWarpOffset);
  return targets;
}

}  // namespace lehr
