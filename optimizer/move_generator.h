// The interface of the proposal generators of `anneal`. A generator proposes a move from the state
// of the Markov chain; the Metropolis criterion then decides on it.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "optimizer/optimizer.h"
#include "optimizer/trial_history.h"

namespace lehr {

/// The chain as a generator sees it during one call of Optimizer::ask().
struct MoveContext {
  const TrialHistory* history = nullptr;
  std::size_t current_index = 0;      ///< The index in `history` of the state, a complete trial.
  std::vector<Point> pending_points;  ///< The most recent ones first.
  double cooling_fraction = 0;        ///< Decreases from 1, at the start of a chain, to 0.
  BudgetStatus budget;
  /// Returns whether a point is feasible and has never been pending. It may be slow.
  std::function<bool(const Point&)> is_unvisited;
  /// Returns `target`, moved into the feasible region if that region is small.
  std::function<Point(const Point& from, Point target, Random&)> repair_move;

  const Observation& get_current_trial() const { return history->get_trials()[current_index]; }
};

/// A generator's proposals may depend only on the context, on `random` and on the preceding calls
/// of record_trial(), so that replaying a study restores it. A generator lives for one chain.
class MoveGenerator {
 public:
  MoveGenerator() = default;
  MoveGenerator(const MoveGenerator&) = delete;
  MoveGenerator& operator=(const MoveGenerator&) = delete;
  virtual ~MoveGenerator() = default;

  /// Returns a point that satisfies `context.is_unvisited`, or std::nullopt to pass the move to
  /// another generator. It may modify caches only.
  virtual std::optional<Point> propose_move(const MoveContext& context, Random& random) = 0;

  /// Receives every result of the chain, including those of other generators and of trials without
  /// a generator. Resuming calls it for each stored trial, so it must not fit a model.
  virtual void record_trial(const Proposal& /*proposal*/, const TrialResult& /*result*/) {}
};

}  // namespace lehr
