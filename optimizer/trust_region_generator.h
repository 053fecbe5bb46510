// The local generator of `anneal`: Newton steps on a polynomial model within a trust region.
#pragma once

#include "optimizer/move_generator.h"
#include "optimizer/trust_region_step.h"

namespace lehr {

/// Moves the numeric axes of the chain's best feasible trial, and keeps its other axes. It proposes
/// nothing for several objectives, or after it has converged.
class TrustRegionGenerator final : public MoveGenerator {
 public:
  /// `space` must outlive the generator.
  explicit TrustRegionGenerator(const Space& space);

  std::optional<Point> propose_move(const MoveContext& context, Random& random) override;
  void record_trial(const Proposal& proposal, const TrialResult& result) override;

 private:
  struct QueuedTrial {
    Point point;
    double loss = 0;
    bool is_new_center = false;
  };

  const Domain& get_domain(Eigen::Index index) const {
    return space_->get_axes()[axes_[index]].domain;
  }
  LocalTrial encode_trial(const QueuedTrial& trial) const;
  StepBounds get_step_bounds(const Point& center, const LocalFit& fit) const;

  const Space* space_;
  std::vector<std::size_t> axes_;  // The axes that a step can change.
  TrustRegion region_;
  // Adding a trial to `region_` may fit a model, so it is deferred until a move is requested.
  std::vector<QueuedTrial> queued_trials_;
  int trials_since_reset_ = 0;
  std::optional<QueuedTrial> best_trial_;
};

}  // namespace lehr
