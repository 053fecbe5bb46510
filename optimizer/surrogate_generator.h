// The global generator of `anneal`: Bayesian optimization over the neighborhood of the state.
#pragma once

#include "optimizer/move_generator.h"
#include "optimizer/surrogate_model.h"

namespace lehr {

/// Samples mutations and crossovers of the state, and proposes the one that maximizes the
/// acquisition function of a Gaussian process. It applies to every kind of space.
class SurrogateGenerator final : public MoveGenerator {
 public:
  /// `options` and `space` must outlive the generator. `cost_estimator` may be empty.
  SurrogateGenerator(const OptimizerOptions& options, const Space& space,
                     CostEstimator cost_estimator)
      : options_(&options), space_(&space), surrogate_(options, space, std::move(cost_estimator)) {}

  std::optional<Point> propose_move(const MoveContext& context, Random& random) override;
  void record_trial(const Proposal& proposal, const TrialResult& result) override;

 private:
  void fit_surrogate(const MoveContext& context);
  std::vector<Point> sample_neighbors(const MoveContext& context, Random& random) const;
  std::optional<Point> select_best_candidate(std::vector<Point> candidates,
                                             const MoveContext& context, Random& random) const;

  const OptimizerOptions* options_;
  const Space* space_;
  SurrogateModel surrogate_;
  // Unlike the history of the chain, it has one trial per cluster of trust-region steps.
  TrialHistory training_set_;
  int fit_version_ = -1;
};

}  // namespace lehr
