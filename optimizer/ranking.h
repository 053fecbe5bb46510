// Comparison of trial results by constrained Pareto dominance, and Pareto front maintenance.
#pragma once

#include <vector>

#include "optimizer/optimizer.h"

namespace lehr {

/// Returns the sum of the positive limit violations; 0 if all limits are met.
double sum_violations(const TrialResult& result);

/// Returns whether the trial is complete and meets every limit.
bool is_feasible(const TrialResult& result);

/// Returns whether `a` dominates `b`. Any result with losses dominates a failure. Otherwise the
/// smaller total violation dominates, and on a tie `a` must be no worse in every objective and
/// better in at least one.
bool dominates(const TrialResult& a, const TrialResult& b);

/// Returns whether `a` dominates `b` or ties with it.
bool weakly_dominates(const TrialResult& a, const TrialResult& b);

/// Adds `result` to the Pareto front and removes the members that it dominates, unless a member
/// weakly dominates it. Returns whether it was added.
bool update_pareto_front(std::vector<TrialResult>& front, const TrialResult& result);

}  // namespace lehr
