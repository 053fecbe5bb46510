// The moves and the cooling schedule of `anneal` in large discrete spaces, whose many local optima
// trap a search that follows the acquisition function. See docs/algorithm.md.
#pragma once

#include "optimizer/discrete_model.h"
#include "optimizer/move_generator.h"

namespace lehr {

/// Each move is a Metropolis walk of single-axis steps on the posterior mean of a DiscreteModel,
/// at the temperature of the chain. Only the end of the walk is evaluated.
///
/// Unlike a MoveGenerator, it also sets the temperature, which is in units of the loss. Once it has
/// proposed a trial it proposes all later moves, and its model persists across restarts.
class DiscreteGenerator {
 public:
  /// Returns whether every axis has few values, and their combinations are too many for the
  /// surrogate generator to cover.
  static bool supports_space(const Space& space);

  /// `space` must outlive the generator. Without `accepts_worse_trials` the temperature is 0.
  DiscreteGenerator(const Space& space, bool accepts_worse_trials);

  /// Sets the point, the parent, the temperature and the generator of `proposal`. Returns false if
  /// the other generators should continue, or if it finds no unvisited point.
  bool propose_move(Proposal& proposal, const MoveContext& context, Random& random);

  /// Receives every result of the study.
  void record_trial(const Proposal& proposal, const TrialResult& result);
  /// Receives the Metropolis decision on each trial of this generator. `has_moved` is whether the
  /// loss of the chain's state changed.
  void record_decision(bool has_moved);
  void record_restart() { unmoved_count_ = 0; }

  /// Returns whether a result of one of its proposals has been recorded.
  bool is_active() const { return move_count_ > 0; }
  /// Returns whether the state's loss has been constant for as many trials as it has neighbors.
  bool is_frozen() const;

 private:
  using Query = DiscreteModel::Query;

  bool should_start(double remaining_trial_count) const;
  double compute_cycle_progress(double remaining_trial_count) const;
  std::optional<Query> predict_step(const Query& from, std::size_t axis, double coordinate,
                                    const MoveContext& context, Random& random) const;
  Query walk_on_model(Query query, double temperature, const MoveContext& context,
                      Random& random) const;
  std::optional<Point> select_unvisited_neighbor(const Query& center, const MoveContext& context,
                                                 Random& random) const;

  const Space* space_;
  bool accepts_worse_trials_;
  bool is_mostly_categorical_ = false;
  double neighbor_count_ = 0;  // The number of single-axis steps from a point.
  DiscreteModel model_;

  bool has_single_criterion_ = true;  // No trial had several objectives or a limit.
  std::optional<double> best_loss_;
  int trial_count_ = 0;
  int trials_since_best_ = 0;
  int move_count_ = 0;  // The number of trials since this generator took over.
  int unmoved_count_ = 0;
  double sweep_count_ = 1;  // The length of a walk, in units of `neighbor_count_`.
};

}  // namespace lehr
