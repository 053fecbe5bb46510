// An optimizer and a pruner for one version of the inferred space of a define-by-run study.
#pragma once

#include "optimizer/dynamic_plan.h"
#include "optimizer/dynamic_search.h"

namespace lehr {

struct DynamicTrial {
  Proposal proposal;  ///< `point` is unused.
  TrialPlan plan;
  TrialTrace trace;
  bool is_valid = true;  ///< False if a value is outside the distribution of its own request.

  /// A trial that requested nothing, such as a fixed baseline, says nothing about the space.
  bool has_valid_values() const { return is_valid && !trace.suggestions.empty(); }
};

/// Translates trials to the points of a fixed space. A trial with a value outside that space counts
/// as a failure at its planned point, and is ignored if it has none in the space.
class DynamicModel {
 public:
  DynamicModel(std::shared_ptr<const InferredSpace> space, const OptimizerOptions& options,
               const DynamicProblem& problem);

  /// See Optimizer::ask().
  std::optional<Proposal> ask(int trial_number, const BudgetStatus& budget);
  void mark_pending(const DynamicTrial& trial);
  std::optional<bool> tell(const DynamicTrial& trial, const TrialResult& result);

  /// `curve_index` counts the curves of the study, and must increase with each call.
  void add_curve(std::size_t curve_index, const DynamicTrial& trial, const LearningCurve& curve,
                 double final_loss);
  /// Uses the curves with an index below `curve_count`. See Pruner::forecast_if_prunable().
  std::optional<double> forecast_if_prunable(const DynamicTrial& trial, const LearningCurve& curve,
                                             std::optional<double> reported_progress,
                                             std::size_t curve_count) const;

 private:
  std::optional<Proposal> encode_plan(const DynamicTrial& trial) const;
  std::optional<Proposal> encode_outcome(const DynamicTrial& trial) const;

  std::shared_ptr<const InferredSpace> space_;
  std::unique_ptr<Optimizer> optimizer_;
  Pruner pruner_;
  std::vector<std::size_t> curve_indices_;  // One per curve of the pruner.
};

}  // namespace lehr
