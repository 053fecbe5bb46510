// Infers the activation conditions of a parameter from the trials that did and did not request it.
#pragma once

#include <span>

#include "search_spaces/space.h"

namespace lehr {

/// An axis with one coordinate per trial: kInactive if the trial did not request the parameter.
struct AxisColumn {
  Domain domain;
  std::vector<double> coordinates;
};

struct InferredConditions {
  std::vector<Condition> conditions;  ///< All positive rows meet them.
  /// The negative rows that also meet them, in ascending order.
  std::vector<std::size_t> unexplained_rows;
};

/// Finds a short conjunction of conditions on `parents` that separates the trials in
/// `positive_rows` from those in `negative_rows`, by greedy set cover. A
/// discrete value that occurs in no row meets its condition, so that an unseen branch gets proposed
/// values for all parameters that it may request.
InferredConditions infer_conditions(std::span<const AxisColumn> parents,
                                    std::span<const std::size_t> positive_rows,
                                    std::vector<std::size_t> negative_rows);

}  // namespace lehr
