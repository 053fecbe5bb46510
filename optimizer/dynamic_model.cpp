#include "optimizer/dynamic_model.h"

#include <algorithm>

namespace lehr {
namespace {

std::optional<Proposal> attach_point(Proposal proposal, std::optional<Point> point) {
  if (!point) return std::nullopt;
  proposal.point = std::move(*point);
  return proposal;
}

}  // namespace

DynamicModel::DynamicModel(std::shared_ptr<const InferredSpace> space,
                           const OptimizerOptions& options, const DynamicProblem& problem)
    : space_(std::move(space)),
      optimizer_(make_optimizer(options, {.space = &space_->get_space(),
                                          .seed = problem.seed,
                                          .goal = problem.goal,
                                          .allows_repeats = problem.allows_repeats})),
      pruner_(space_->get_space(), problem.pruning) {}

std::optional<Proposal> DynamicModel::encode_plan(const DynamicTrial& trial) const {
  return attach_point(trial.proposal, trial.plan.encode_proposal(*space_));
}

std::optional<Proposal> DynamicModel::encode_outcome(const DynamicTrial& trial) const {
  if (!trial.has_valid_values()) return std::nullopt;
  return attach_point(trial.proposal, trial.plan.encode_trial(*space_, trial.trace.suggestions));
}

std::optional<Proposal> DynamicModel::ask(int trial_number, const BudgetStatus& budget) {
  return optimizer_->ask(trial_number, budget);
}

void DynamicModel::mark_pending(const DynamicTrial& trial) {
  if (const auto planned = encode_plan(trial)) optimizer_->mark_pending(*planned);
}

std::optional<bool> DynamicModel::tell(const DynamicTrial& trial, const TrialResult& result) {
  const std::optional<Proposal> planned = encode_plan(trial);
  const std::optional<Proposal> actual = encode_outcome(trial);
  if (!actual) return planned ? optimizer_->tell(*planned, {}) : std::nullopt;
  if (!planned || planned->point != actual->point) optimizer_->mark_pending(*actual);
  return optimizer_->tell(*actual, result);
}

void DynamicModel::add_curve(std::size_t curve_index, const DynamicTrial& trial,
                             const LearningCurve& curve, double final_loss) {
  const std::optional<Proposal> actual = encode_outcome(trial);
  if (!actual) return;
  pruner_.add_curve(actual->point, curve, final_loss);
  curve_indices_.resize(pruner_.get_curve_count(), curve_index);
}

std::optional<double> DynamicModel::forecast_if_prunable(const DynamicTrial& trial,
                                                         const LearningCurve& curve,
                                                         std::optional<double> reported_progress,
                                                         std::size_t curve_count) const {
  const std::optional<Proposal> actual = encode_outcome(trial);
  if (!actual) return std::nullopt;
  return pruner_.forecast_if_prunable(
      *actual, curve, reported_progress,
      std::ranges::lower_bound(curve_indices_, curve_count) - curve_indices_.begin());
}

}  // namespace lehr
