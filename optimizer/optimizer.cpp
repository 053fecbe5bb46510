#include "optimizer/optimizer.h"

#include <algorithm>

#include "optimizer/classic_annealer.h"
#include "optimizer/rank_annealer.h"
#include "optimizer/ranking.h"
#include "search_spaces/unvisited_points.h"

namespace lehr {
namespace {

using Kind = OptimizerOptions::Kind;

/// Random search and grid search, whose points do not depend on any result. The prune threshold is
/// the best feasible loss so far.
class NonAdaptiveSearch : public Optimizer {
 public:
  NonAdaptiveSearch(const OptimizerOptions& options, OptimizationProblem problem)
      : unvisited_points_(*problem.space, std::move(problem.queued_points),
                          options.grid_resolution),
        is_grid_(options.kind == Kind::grid),
        seed_(problem.seed) {}

  std::optional<Proposal> ask(int trial_number, const BudgetStatus& /*budget*/) override {
    Random random(seed_, RandomStream::proposal, trial_number);
    auto point = unvisited_points_.peek_queued_point();
    if (!point) {
      point =
          is_grid_ ? unvisited_points_.peek_grid_point() : unvisited_points_.sample_point(random);
    }
    if (!point) return std::nullopt;
    return Proposal{
        .number = trial_number, .point = std::move(*point), .prune_threshold = best_loss_};
  }

  void mark_pending(const Proposal& proposal) override {
    unvisited_points_.mark_visited(proposal.point);
  }

  std::optional<bool> tell(const Proposal& /*proposal*/, const TrialResult& result) override {
    if (is_feasible(result)) {
      best_loss_ = std::min(best_loss_.value_or(result.losses[0]), result.losses[0]);
    }
    return std::nullopt;
  }

 private:
  UnvisitedPoints unvisited_points_;
  bool is_grid_;
  std::uint64_t seed_;
  std::optional<double> best_loss_;
};

}  // namespace

std::unique_ptr<Optimizer> make_optimizer(const OptimizerOptions& options,
                                          OptimizationProblem problem) {
  if (options.kind == Kind::anneal)
    return std::make_unique<RankAnnealer>(options, std::move(problem));
  if (options.kind == Kind::classic)
    return std::make_unique<ClassicAnnealer>(options, std::move(problem));
  return std::make_unique<NonAdaptiveSearch>(options, std::move(problem));
}

}  // namespace lehr
