// The base of the simulated annealing optimizers: a Markov chain over trials that applies the
// Metropolis criterion. Subclasses define the moves, the energy and the cooling schedule.
#pragma once

#include <map>

#include "optimizer/optimizer.h"
#include "search_spaces/unvisited_points.h"

namespace lehr {

/// Samples the largest energy increase to accept: -temperature * log(u), with u uniform in (0, 1].
/// This is the Metropolis criterion: an increase is accepted with probability
/// exp(-increase / temperature).
double sample_acceptance_margin(double temperature, Random& random);

class MetropolisChain : public Optimizer {
 public:
  std::optional<Proposal> ask(int trial_number, const BudgetStatus& budget) final;
  void mark_pending(const Proposal& proposal) final;
  std::optional<bool> tell(const Proposal& proposal, const TrialResult& result) final;

 protected:
  explicit MetropolisChain(OptimizationProblem problem);

  /// The cooling schedule: returns the temperature of the next move.
  virtual double get_temperature(double spent_fraction) const = 0;
  /// Returns the energy of a complete trial for which record_result() returned true, in the units
  /// of `proposal.temperature`.
  virtual double compute_energy(int trial_number, const Proposal& proposal) const = 0;
  /// Sets `proposal.point` to a point that satisfies is_unvisited(), and `proposal.parent` if it
  /// has one. Returns false to request a random point instead.
  virtual bool propose_move(Proposal& proposal, const BudgetStatus& budget, Random& random) = 0;
  /// Records a result before the Metropolis criterion is applied. Returns false to reject the trial
  /// unconditionally.
  virtual bool record_result(const Proposal& proposal, const TrialResult& result) = 0;
  /// Called after the Metropolis criterion, with the state that preceded it.
  virtual void record_decision(const Proposal& /*proposal*/,
                               std::optional<int> /*previous_trial*/) {}
  /// Returns the loss above which a trial's energy would exceed `max_energy`, or std::nullopt if
  /// that loss is unknown.
  virtual std::optional<double> compute_prune_threshold(double /*max_energy*/,
                                                        const Proposal& /*proposal*/) const {
    return std::nullopt;
  }

  const Space& get_space() const { return *problem_.space; }
  bool allows_repeats() const { return problem_.allows_repeats; }
  Goal get_goal() const { return problem_.goal; }
  const CostEstimator& get_cost_estimator() const { return problem_.cost_estimator; }
  /// Returns whether `point` is feasible and has never been pending.
  bool is_unvisited(const Point& point) const { return unvisited_points_.contains(point); }
  std::optional<Point> sample_unvisited_point(Random& random) {
    return unvisited_points_.sample_point(random);
  }
  /// Returns `target`, moved into the feasible region if that region is small.
  Point repair_move(const Point& from, Point target, Random& random) const {
    return unvisited_points_.repair_move(from, std::move(target), random);
  }
  /// Returns the points between mark_pending() and tell(), by trial number.
  const std::map<int, Point>& get_pending_points() const { return pending_points_; }

  /// Returns the trial number of the chain's state. A chain without a state accepts the next
  /// complete trial.
  std::optional<int> get_current_trial() const { return current_trial_; }
  void set_current_trial(std::optional<int> trial_number) { current_trial_ = trial_number; }

 private:
  /// Returns the highest energy at which `proposal` is accepted from the state `from_trial`. The
  /// random draw depends only on the seed and the trial number, so it is known before the trial
  /// runs.
  double compute_acceptance_threshold(const Proposal& proposal, int from_trial) const;

  OptimizationProblem problem_;
  UnvisitedPoints unvisited_points_;
  std::map<int, Point> pending_points_;
  std::optional<int> current_trial_;
};

}  // namespace lehr
