// Define-by-run search: the space is unknown in advance, and is inferred from the parameters that
// trials request. Deterministic, with no I/O and no clock.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "optimizer/pruner.h"

namespace lehr {

struct DynamicProblem {
  std::uint64_t seed = 1;
  Goal goal = Goal::minimize;  ///< The direction of the first objective.
  /// Mappings of names to values, evaluated first. A parameter that is omitted gets its start
  /// value. suggest() throws InputError for a value that is outside the requested distribution.
  std::vector<Json> queued_params;
  /// Like `queued_params`, and evaluated after them, but such a value is replaced by a valid one.
  std::vector<Json> warm_start_params;
  PruningOptions pruning;
  /// See OptimizationProblem::allows_repeats. If set, a search that has a budget and is not a grid
  /// also continues with random points while is_exhausted().
  bool allows_repeats = false;
};

/// `point` is unused. To replay a trial, store `plan` and the other members of Proposal.
struct DynamicProposal : Proposal {
  /// An array of objects, or null for a trial that ask() did not propose. For an item with the keys
  /// `name`, `distribution` and `value`, suggest(name, distribution) returns `value`, so a worker
  /// that has the plan need not wait for the reply. Items without `distribution` are internal.
  Json plan;
};

/// A *distribution* is a scalar parameter definition as in a study file, such as
/// `{"type": "float", "low": 0, "high": 1}`, without `start` and `when`.
///
/// A trial's calls are: ask(), mark_pending(), suggest() for each parameter, and tell(). The state
/// depends only on the set of pending trials and the order of the tell() calls. To restore a stored
/// study, or to add an external trial, omit ask() and call set_value() instead of suggest().
class DynamicSearch {
 public:
  DynamicSearch(const OptimizerOptions& options, DynamicProblem problem);
  DynamicSearch(const DynamicSearch&) = delete;
  DynamicSearch& operator=(const DynamicSearch&) = delete;
  ~DynamicSearch();

  /// Returns std::nullopt if is_exhausted(), or if the pending trials may cover all remaining
  /// points; in the latter case, ask again after the next tell(). With `allow_repeats`, it proposes
  /// a random point in both cases, which also reveals whether an edited program has new points.
  std::optional<DynamicProposal> ask(int trial_number, const BudgetStatus& budget,
                                     bool allow_repeats = false);
  /// Returns whether every sequence of values that the program can request has been evaluated,
  /// provided that its requests depend only on the values that it received.
  bool is_exhausted() const;

  void mark_pending(const DynamicProposal& proposal);

  /// Returns and records the value of a parameter of a pending trial. It depends only on the seed,
  /// the proposal and the arguments. A second request for `name` returns the first value. Call it
  /// for every parameter that the trial uses, planned ones included, in the trial's order. Throws
  /// InputError if `distribution` is invalid.
  Json suggest(int trial_number, const std::string& name, const Json& distribution);
  /// Like suggest(), but records the given `value`. If that is outside `distribution`, the trial
  /// does not train the optimizer.
  void set_value(int trial_number, const std::string& name, const Json& distribution,
                 const Json& value);
  /// Clears the recorded values of a pending trial that will be retried.
  void restart_trial(int trial_number);

  /// See Optimizer::tell(). If the trial is complete, `curve` becomes a reference for pruning, with
  /// `result.losses[0]` as its final loss. A limit that `result` omits at the end counts as
  /// satisfied. Returns std::nullopt during a replay, which lasts until end_replay() or the first
  /// ask().
  std::optional<bool> tell(int trial_number, TrialResult result, const LearningCurve& curve = {});
  void end_replay();

  /// See Pruner::get_curve_count() and Pruner::forecast_if_prunable().
  std::size_t get_curve_count() const;
  std::optional<double> forecast_if_prunable(int trial_number, const LearningCurve& curve,
                                             std::optional<double> reported_progress,
                                             std::size_t curve_count);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lehr
