// TimeBudget: divides `budget.time` into deadlines for the search, the repeats and the refit,
// leaving a reserve for the test.
#pragma once

#include <limits>

#include "studies/scheduler/confirmation_phase.h"

namespace lehr {

/// All times are seconds of the study's running time. Without `budget.time`, all deadlines are
/// infinite.
class TimeBudget {
 public:
  /// `study` must outlive this object.
  explicit TimeBudget(const Study& study) : study_(&study) {}

  /// Call after each trial, because the candidates, and so the time that their repeats need, may
  /// have changed. A search deadline that has passed is not moved.
  void update_deadlines(ConfirmationPhase& confirmation, double now);

  bool has_search_time(double now) const { return now < search_deadline_; }
  /// Returns the spent fraction of the search time, and the maximum duration of a trial that starts
  /// at `now` and leaves time for its own refit.
  BudgetStatus get_budget_status(double now) const;
  double get_remaining_repeat_seconds(double now) const { return repeat_deadline_ - now; }
  /// A trial is also past its deadline once too little time would remain to refit it.
  bool is_past_deadline(const Run& run, double now) const;

 private:
  const Study* study_;
  double search_deadline_ = std::numeric_limits<double>::infinity();
  double repeat_deadline_ = search_deadline_;
  double refit_deadline_ = search_deadline_;
};

}  // namespace lehr
