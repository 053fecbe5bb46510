// Extraction of the linear equalities and inequalities that a space's constraints imply.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "search_spaces/box.h"

namespace lehr {

/// `constant` plus the sum of each coefficient times the coordinate of its axis.
struct AffineForm {
  std::map<std::size_t, double> coefficient_by_axis;
  double constant = 0;
};

/// Requires `form < 0`, `form <= 0` or `form == 0`.
struct LinearConstraint {
  AffineForm form;
  Expression::Operator relation = Expression::Operator::equal;
};

/// Returns linear constraints on the unassigned axes of `box` that all of its feasible points
/// satisfy. Nonlinear comparisons and undecided disjunctions are omitted. Returns std::nullopt if a
/// constraint excludes the whole box.
std::optional<std::vector<LinearConstraint>> linearize_constraints(const Space& space,
                                                                   const Box& box);

}  // namespace lehr
