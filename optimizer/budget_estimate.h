// Converts the progress of a study through its budget to a number of trials.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "optimizer/optimizer.h"

namespace lehr {

/// Returns the number of trials after `trial_number`, which is exact under a trial budget and an
/// extrapolation under a time budget. Returns infinity if the budget is unknown.
inline double estimate_remaining_trials(const BudgetStatus& budget, int trial_number) {
  if (budget.spent_fraction <= 0) return std::numeric_limits<double>::infinity();
  return std::max(0.0, std::round((trial_number + 1) * (1 / budget.spent_fraction - 1)));
}

}  // namespace lehr
