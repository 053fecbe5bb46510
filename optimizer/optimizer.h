// The ask-and-tell interface of all optimizers. Implementations are deterministic: they do no I/O
// and read no clock, so the same sequence of calls gives the same results.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "optimizer/options.h"
#include "search_spaces/space.h"

namespace lehr {

enum class Goal : std::uint8_t { minimize, maximize };

/// Converts an objective value to a loss, for which lower is better. The conversion is its own
/// inverse.
inline double to_loss(Goal goal, double value) { return goal == Goal::minimize ? value : -value; }

/// The outcome of a trial, as the optimizer sees it.
struct TrialResult {
  std::vector<double> losses;  ///< One per objective; empty if the trial failed.
  /// For a complete trial, the signed violation of each metric limit: > 0 if the limit is exceeded.
  std::vector<double> limit_violations;
  double seconds = 0;        ///< The trial's duration.
  bool is_forecast = false;  ///< The trial was pruned, and `losses` are extrapolated.

  bool is_complete() const { return !losses.empty() && !is_forecast; }
};

/// An evaluated point.
struct Observation {
  Point point;
  TrialResult result;
  int number = 0;  ///< The trial number.
};

/// Returns a value > 0 that is roughly proportional to the duration of a trial at the point.
using CostEstimator = std::function<double(const Point&)>;

struct OptimizationProblem {
  const Space* space = nullptr;  ///< Not owned; must outlive the optimizer.
  std::uint64_t seed = 1;
  Goal goal = Goal::minimize;        ///< The direction of the first objective.
  std::vector<Point> queued_points;  ///< Evaluated first, in this order.
  CostEstimator cost_estimator;      ///< May be empty.
  bool allows_repeats = false;  ///< Whether a point may be proposed again, to average out noise.
};

/// The progress of a study through its budget.
struct BudgetStatus {
  double spent_fraction = 0;  ///< 0 at the start of the study, 1 when the budget is exhausted.
  /// Set only if the optimizer should take measured trial durations into account.
  std::optional<double> remaining_seconds;
};

/// A point to evaluate, with the optimizer state that produced it.
struct Proposal {
  int number = 0;  ///< The trial number.
  Point point;
  std::optional<int> parent;          ///< The trial from which this point is a move.
  std::optional<double> temperature;  ///< The temperature for the Metropolis criterion.
  /// The trial may be pruned if its final loss is forecast to exceed this value.
  std::optional<double> prune_threshold;
  std::optional<GeneratorKind> generator;  ///< Set for the moves of `anneal`.
};

/// An optimizer's state is determined by its mark_pending() and tell() calls, so replaying them
/// from a stored study restores it.
class Optimizer {
 public:
  Optimizer() = default;
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer() = default;

  /// Proposes a feasible point that has never been pending. Returns std::nullopt if the search
  /// space is exhausted.
  virtual std::optional<Proposal> ask(int trial_number, const BudgetStatus& budget) = 0;

  /// Registers the start of a trial, so that its point is not proposed again.
  virtual void mark_pending(const Proposal& proposal) = 0;

  /// Reports the result of a pending trial. Returns whether the Markov chain accepted the point, or
  /// std::nullopt if the optimizer has no chain.
  virtual std::optional<bool> tell(const Proposal& proposal, const TrialResult& result) = 0;
};

/// Creates the optimizer that `options.kind` selects.
std::unique_ptr<Optimizer> make_optimizer(const OptimizerOptions& options,
                                          OptimizationProblem problem);

}  // namespace lehr
