#include "optimizer/pruner.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <utility>

namespace lehr {
namespace {

using CompletedCurve = Pruner::CompletedCurve;

// A forecast uses the kMaxReferenceCurves nearest of the kMaxRecentCurves most recent curves.
constexpr std::size_t kMaxRecentCurves = 48;
constexpr std::size_t kMaxReferenceCurves = 16;
constexpr std::size_t kMaxStoredSteps = 64;
// Fractions of a trial's steps. Earlier forecasts are unreliable, and later pruning saves little.
constexpr double kMinProgress = 0.09;
constexpr double kMaxProgress = 0.85;
// Trials whose number is a multiple of this are never pruned, so that the references include the
// kinds of curve that would otherwise be pruned.
constexpr int kExemptTrialInterval = 10;
// The optimistic estimate uses the gains of this many nearest curves.
constexpr std::size_t kNearestNeighborCount = 3;
// It multiplies the largest gain by a factor that decreases from kMaxOptimismFactor to 0 as
// PruningOptions::risk increases from kFullOptimismRisk to kNoOptimismRisk.
constexpr double kMaxOptimismFactor = 1.5;
constexpr double kFullOptimismRisk = 0.05;
constexpr double kNoOptimismRisk = 0.2;
// A final loss matches the steps if it is within this fraction of the change of the curve.
constexpr double kMatchTolerance = 0.05;
// If the steps measure another quantity, their relation to the final loss needs this many curves.
constexpr std::size_t kMinRegressionCurves = 5;
// A trial is paused if its probability is between these multiples of PruningOptions::risk.
constexpr double kMinPauseRiskRatio = 0.1;
constexpr double kMaxPauseRiskRatio = 2;

/// Returns whether `point` has a categorical value that no reference has. Such a value can change
/// the shape of the curve, as a learning rate schedule with a late improvement does.
bool has_unseen_choice(const Space& space, const Point& point,
                       std::span<const CompletedCurve> references) {
  for (std::size_t axis = 0; axis < point.size(); ++axis) {
    if (space.get_axes()[axis].domain.kind != Domain::Kind::choice) continue;
    const auto has_same_value = [&](const CompletedCurve& other) {
      return other.point[axis] == point[axis];
    };
    if (std::ranges::none_of(references, has_same_value)) return true;
  }
  return false;
}

/// Estimates the progress of a trial that does not report it. If the references differ in length,
/// the trial may be longer than all of them, so it is assumed to have twice the maximum length.
double estimate_progress(const LearningCurve& curve, std::span<const CompletedCurve> references) {
  const auto [shortest, longest] =
      std::ranges::minmax_element(references, {}, &CompletedCurve::step_count);
  return curve.get_step_count() /
         (longest->step_count * (shortest->step_count == longest->step_count ? 1 : 2));
}

/// Returns `reference` at the step that is nearest to `progress`, and that has a trend.
CurveSample sample_reference(const CompletedCurve& reference, double progress) {
  const double step_count = reference.curve.get_step_count();
  const double step = std::min(std::max(std::round(progress * step_count), 2.0), step_count);
  return {&reference.point, reference.curve.compute_trend(step / step_count), step / step_count,
          reference.final_loss};
}

bool have_matching_steps(std::span<const CompletedCurve> curves) {
  return 4 * std::ranges::count(curves, true, &CompletedCurve::has_matching_steps) >=
         3 * std::ssize(curves);
}

/// Extrapolates the loss reduction to the last step. The gains per doubling of the step count form
/// a geometric series, whose ratio is that of the last two gains, clamped to [1.001, 2]. This
/// matches curves that are linear in the step or in its logarithm.
double extrapolate_gain(const LearningCurve& curve, double progress) {
  const CurveTrend trend = curve.compute_trend(1);
  const double gain = std::max(trend.gain_per_doubling - trend.noise, 0.0);
  // With fewer steps, there is no earlier gain to compare with.
  const double step_count = curve.get_step_count();
  const double previous_gain =
      step_count < 4
          ? 0
          : curve.compute_trend(std::floor(step_count / 2) / step_count).gain_per_doubling;
  const double ratio = gain < 2 * previous_gain ? std::max(gain / previous_gain, 1.001) : 2;
  return gain * ratio * (std::pow(ratio, -std::log2(progress)) - 1) / (ratio - 1);
}

/// Returns the curves that are nearest to `point`, nearest first, at the progress of `curve`.
std::vector<CurveSample> sample_nearest_curves(const Space& space, const Point& point,
                                               const LearningCurve& curve,
                                               std::optional<double> reported_progress,
                                               std::span<const CompletedCurve> curves,
                                               std::size_t max_count) {
  std::multimap<double, const CompletedCurve*> by_distance;
  for (const CompletedCurve& other : std::views::reverse(curves))
    by_distance.emplace(compute_parameter_distance(space, other.point, point), &other);
  const bool has_matching_steps = have_matching_steps(curves);
  std::vector<CurveSample> samples;
  for (const auto& [distance, other] : by_distance) {
    if (samples.size() == max_count) break;
    samples.push_back(sample_reference(
        *other, reported_progress.value_or(curve.get_step_count() / other->step_count)));
    if (!has_matching_steps) samples.back().final_loss = other->curve.get_last_loss();
  }
  return samples;
}

/// Converts a forecast of the last step's loss to one of the final loss, by linear regression over
/// `curves`. Returns std::nullopt unless the two increase together.
std::optional<LossForecast> convert_step_forecast(const LossForecast& forecast,
                                                  std::span<const CompletedCurve> curves) {
  if (curves.size() < kMinRegressionCurves) return std::nullopt;
  const auto count = static_cast<double>(curves.size());
  double mean_x = 0;
  double mean_y = 0;
  for (const CompletedCurve& other : curves) {
    mean_x += other.curve.get_last_loss() / count;
    mean_y += other.final_loss / count;
  }
  double sum_xx = 0;
  double sum_xy = 0;
  double sum_yy = 0;
  for (const CompletedCurve& other : curves) {
    const double x = other.curve.get_last_loss() - mean_x;
    const double y = other.final_loss - mean_y;
    sum_xx += x * x;
    sum_xy += x * y;
    sum_yy += y * y;
  }
  if (sum_xy <= 0) return std::nullopt;
  const double slope = sum_xy / sum_xx;
  const double offset = forecast.mean - mean_x;
  const double variance = std::max(sum_yy - slope * sum_xy, 0.0) / (count - 2) *
                          (1 + 1 / count + offset * offset / sum_xx);
  return LossForecast{mean_y + slope * offset,
                      std::hypot(slope * forecast.scale, std::sqrt(variance))};
}

}  // namespace

void Pruner::add_curve(const Point& point, const LearningCurve& curve, double final_loss) {
  if (curve.get_step_count() == 0) return;
  const CurveTrend trend = curve.compute_trend(1);
  const double tolerance =
      kMatchTolerance * std::max(trend.total_change, std::abs(final_loss) / 100);
  const bool has_matching_steps =
      final_loss >= curve.get_min_loss() - tolerance &&
      final_loss <= std::max(curve.get_last_loss(), trend.loss + trend.noise) + tolerance;
  completed_curves_.push_back({point, curve.downsample_curve(kMaxStoredSteps),
                               curve.get_step_count(), final_loss, has_matching_steps});
}

std::span<const CompletedCurve> Pruner::get_recent_curves(std::size_t curve_count) const {
  curve_count = std::min(curve_count, completed_curves_.size());
  return std::span(completed_curves_)
      .first(curve_count)
      .last(std::min(curve_count, kMaxRecentCurves));
}

double Pruner::get_pause_probability() const {
  return std::min(kMaxPauseRiskRatio * options_.risk, 0.5);
}

std::optional<LossForecast> Pruner::forecast_loss(const Point& point, const LearningCurve& curve,
                                                  std::optional<double> reported_progress,
                                                  std::size_t curve_count) const {
  const auto recent_curves = get_recent_curves(curve_count);
  if (recent_curves.empty() || curve.get_step_count() == 0) return std::nullopt;
  const double progress =
      std::min(reported_progress.value_or(estimate_progress(curve, recent_curves)), 1.0);

  const auto references = sample_nearest_curves(*space_, point, curve, reported_progress,
                                                recent_curves, kMaxReferenceCurves);
  std::optional<LossForecast> forecast =
      forecast_final_loss(*space_, {&point, curve.compute_trend(1), progress}, references);
  if (!have_matching_steps(recent_curves))
    forecast = convert_step_forecast(*forecast, recent_curves);
  if (!forecast || !std::isfinite(forecast->mean) || !std::isfinite(forecast->scale))
    return std::nullopt;
  return forecast;
}

std::optional<double> Pruner::estimate_optimistic_loss(
    const Point& point, const LearningCurve& curve, std::optional<double> reported_progress,
    std::span<const CompletedCurve> curves) const {
  double gain =
      extrapolate_gain(curve, reported_progress.value_or(estimate_progress(curve, curves)));
  for (const CurveSample& neighbor : sample_nearest_curves(*space_, point, curve, reported_progress,
                                                           curves, kNearestNeighborCount))
    gain = std::max(gain, neighbor.trend.loss - neighbor.final_loss);
  const double factor = kMaxOptimismFactor * std::clamp((kNoOptimismRisk - options_.risk) /
                                                            (kNoOptimismRisk - kFullOptimismRisk),
                                                        0.0, 1.0);
  // A trial may report its best step as its result.
  const double loss = std::min(curve.get_min_loss(), curve.compute_trend(1).loss - factor * gain);
  if (have_matching_steps(curves)) return loss;
  const std::optional<LossForecast> converted = convert_step_forecast({loss}, curves);
  return converted ? std::optional(converted->mean) : std::nullopt;
}

std::optional<EarlyStop> Pruner::decide_stop(const Proposal& proposal, const LearningCurve& curve,
                                             std::optional<double> reported_progress,
                                             std::size_t curve_count, bool can_pause) const {
  curve_count = std::min(curve_count, completed_curves_.size());
  if (!proposal.prune_threshold || std::cmp_less(curve_count, options_.warmup_trial_count) ||
      curve.get_step_count() < options_.warmup_step_count ||
      proposal.number % kExemptTrialInterval == 0) {
    return std::nullopt;
  }
  const auto recent_curves = get_recent_curves(curve_count);
  const double progress = reported_progress.value_or(estimate_progress(curve, recent_curves));
  if (progress < kMinProgress || progress > kMaxProgress ||
      has_unseen_choice(*space_, proposal.point, recent_curves)) {
    return std::nullopt;
  }
  // The model underestimates the kinds of curve of which it has few examples, so the optimistic
  // estimate must miss the threshold too.
  const auto optimistic =
      estimate_optimistic_loss(proposal.point, curve, reported_progress, recent_curves);
  if (!optimistic || *optimistic <= *proposal.prune_threshold) return std::nullopt;
  const auto forecast = forecast_loss(proposal.point, curve, reported_progress, curve_count);
  if (!forecast) return std::nullopt;
  const double probability = forecast->compute_probability_below(*proposal.prune_threshold);
  if (probability >= (can_pause ? get_pause_probability() : options_.risk)) return std::nullopt;
  return EarlyStop{forecast->mean, can_pause && probability >= kMinPauseRiskRatio * options_.risk};
}

std::optional<double> Pruner::forecast_if_prunable(const Proposal& proposal,
                                                   const LearningCurve& curve,
                                                   std::optional<double> reported_progress,
                                                   std::size_t curve_count) const {
  const auto stop = decide_stop(proposal, curve, reported_progress, curve_count, false);
  return stop ? std::optional(stop->forecast_loss) : std::nullopt;
}

}  // namespace lehr
