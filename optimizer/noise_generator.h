// The last trials of a noisy study: they find out which point is best, rather than seek a lucky
// value. See docs/algorithm.md.
#pragma once

#include <map>

#include "optimizer/move_generator.h"
#include "optimizer/noise_model.h"

namespace lehr {

/// If the losses look noisy late in the budget, it repeats the best trial once. If the two losses
/// differ significantly, it proposes the remaining trials: repeats or new points, whichever has the
/// higher knowledge gradient. Otherwise it proposes nothing more.
class NoiseGenerator {
 public:
  /// `space` must outlive the generator.
  explicit NoiseGenerator(const Space& space) : space_(&space) {}

  /// Sets the point, the parent and the generator of `proposal`. The parent of a repeat is the
  /// first trial at its point. Returns false if the other generators should propose the trial.
  bool propose_move(Proposal& proposal, const MoveContext& context,
                    const std::map<int, Point>& pending_points, Random& random);

  /// Receives every result of the study.
  void record_trial(const Proposal& proposal, const TrialResult& result);

 private:
  std::optional<NoiseModel> build_model();
  std::vector<Point> sample_new_points(const NoiseModel& model,
                                       std::span<const std::size_t> finalists,
                                       const MoveContext& context, Random& random) const;

  const Space* space_;
  std::vector<PointSamples> samples_;
  bool has_several_objectives_ = false;
  bool has_limits_ = false;
  bool is_last_trial_complete_ = true;
  int repeat_count_ = 0;
  int failed_repeat_count_ = 0;

  // The kernel and its samples are functions of the first `fit_count_` samples, without repeats.
  std::size_t fit_count_ = 0;
  bool is_fitted_to_noise_ = false;
  std::vector<std::size_t> fit_indices_;
  std::optional<NoiseKernel> kernel_;
};

}  // namespace lehr
