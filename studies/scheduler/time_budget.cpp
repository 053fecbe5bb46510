#include "studies/scheduler/time_budget.h"

#include <algorithm>

#include "studies/backend/trial_backend.h"

namespace lehr {

void TimeBudget::update_deadlines(ConfirmationPhase& confirmation, double now) {
  const std::optional<double> total_seconds = study_->budget.max_seconds;
  if (!total_seconds) return;
  refit_deadline_ = *total_seconds - study_->backend->get_test_reserve_seconds(*total_seconds);
  repeat_deadline_ = refit_deadline_ - confirmation.estimate_refit_seconds();
  if (now < search_deadline_)
    search_deadline_ = repeat_deadline_ - confirmation.estimate_repeat_seconds();
}

BudgetStatus TimeBudget::get_budget_status(double now) const {
  if (!study_->budget.max_seconds) return {};
  const double refit_cost = study_->backend->get_refit_cost();
  return {now / search_deadline_,
          std::min(search_deadline_ - now, (refit_deadline_ - now) / (1 + refit_cost))};
}

bool TimeBudget::is_past_deadline(const Run& run, double now) const {
  if (run.id.repeat > 0) return now >= repeat_deadline_;
  const double refit_seconds = study_->backend->get_refit_cost() * (now - run.start_seconds);
  return now >= std::min(search_deadline_, refit_deadline_ - refit_seconds);
}

}  // namespace lehr
