// SearchAdapter: one interface to the optimizer and the pruner, for declared and dynamic spaces.
#pragma once

#include <memory>

#include "optimizer/pruner.h"
#include "studies/store/study_store.h"

namespace lehr {

/// Converts between stored trials and proposals. A trial is pending from propose_trial() or
/// restore_trial() until tell().
class SearchAdapter {
 public:
  SearchAdapter() = default;
  SearchAdapter(const SearchAdapter&) = delete;
  SearchAdapter& operator=(const SearchAdapter&) = delete;
  virtual ~SearchAdapter() = default;

  /// Returns the record to store, or std::nullopt if there is no proposal now.
  virtual std::optional<Trial> propose_trial(int trial_number, const BudgetStatus& budget) = 0;
  /// After propose_trial() has returned std::nullopt: whether no further result can change that.
  virtual bool is_exhausted() const = 0;
  /// Throws InputError if `trial`, which ran elsewhere, is invalid in this study.
  virtual void check_trial(const Trial& trial) const = 0;
  virtual void restore_trial(const Trial& trial) = 0;
  /// Call after the stored results have been told. Until then, tell() may omit the acceptance.
  virtual void end_replay() {}

  /// See DynamicSearch::suggest(). Requires a dynamic space.
  virtual Json suggest_value(int trial_number, const std::string& name,
                             const Json& distribution) = 0;
  /// See DynamicSearch::restart_trial().
  virtual void restart_trial(int trial_number) = 0;

  /// Returns null if trials cannot be paused, in which case the next two methods throw.
  virtual const Pruner* get_pruner() const = 0;
  /// Returns the proposal of a pending trial.
  virtual Proposal get_proposal(int trial_number) const = 0;
  /// Makes a paused trial pending again, so that tell() replaces its forecast.
  virtual void reopen_trial(Proposal proposal) = 0;

  /// See Pruner::decide_stop().
  virtual std::optional<EarlyStop> decide_stop(int trial_number, const LearningCurve& curve,
                                               std::optional<double> reported_progress,
                                               std::size_t curve_count, bool can_pause) = 0;
  /// See Optimizer::tell() and TrialBackend::compute_loss_penalty().
  virtual std::optional<bool> tell(int trial_number, TrialResult result, const LearningCurve& curve,
                                   double loss_penalty) = 0;
};

/// `study` and `store` must outlive the result.
std::unique_ptr<SearchAdapter> make_search_adapter(const Study& study, StudyStore& store);

}  // namespace lehr
