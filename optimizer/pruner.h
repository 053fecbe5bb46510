// Pruning: early stopping of trials that are unlikely to reach their threshold. See
// docs/pruning.md.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "optimizer/loss_forecast.h"
#include "optimizer/optimizer.h"
#include "optimizer/pruning_options.h"

namespace lehr {

/// A reason to stop a trial before its last step.
struct EarlyStop {
  double forecast_loss = 0;
  bool is_pause = false;  ///< The trial may be resumed.
};

/// In all methods, `reported_progress` is the completed fraction of the trial's steps, if it
/// reports a total. Only the first `curve_count` recorded curves are used, so that a decision is
/// independent of the trials that finished while this one ran.
class Pruner {
 public:
  /// `space` must outlive the pruner.
  explicit Pruner(const Space& space, PruningOptions options = {})
      : space_(&space), options_(options) {}

  /// Records the curve of a complete trial. An empty curve is ignored.
  void add_curve(const Point& point, const LearningCurve& curve, double final_loss);
  std::size_t get_curve_count() const { return completed_curves_.size(); }

  /// Returns std::nullopt if the trial should continue. A trial that `can_pause` stops at a higher
  /// probability of reaching Proposal::prune_threshold, because that decision is reversible.
  std::optional<EarlyStop> decide_stop(const Proposal& proposal, const LearningCurve& curve,
                                       std::optional<double> reported_progress,
                                       std::size_t curve_count, bool can_pause) const;
  /// Returns the expected final loss if a trial that cannot pause should be pruned.
  std::optional<double> forecast_if_prunable(const Proposal& proposal, const LearningCurve& curve,
                                             std::optional<double> reported_progress,
                                             std::size_t curve_count) const;
  /// Returns std::nullopt if there is no curve, or if the forecast is not finite.
  std::optional<LossForecast> forecast_loss(const Point& point, const LearningCurve& curve,
                                            std::optional<double> reported_progress,
                                            std::size_t curve_count) const;

  /// Returns the probability below which a trial is paused, and above which it is resumed.
  double get_pause_probability() const;

  struct CompletedCurve {
    Point point;
    LearningCurve curve;    ///< Downsampled.
    double step_count = 0;  ///< Before downsampling.
    double final_loss = 0;
    /// Whether `final_loss` is near the loss of the last or the best step. If not, the steps
    /// measure another quantity, such as the training loss.
    bool has_matching_steps = true;
  };

 private:
  std::span<const CompletedCurve> get_recent_curves(std::size_t curve_count) const;
  /// Returns std::nullopt if the steps do not predict the final loss.
  std::optional<double> estimate_optimistic_loss(const Point& point, const LearningCurve& curve,
                                                 std::optional<double> reported_progress,
                                                 std::span<const CompletedCurve> curves) const;

  const Space* space_;
  PruningOptions options_;
  std::vector<CompletedCurve> completed_curves_;
};

}  // namespace lehr
