// Mixed-integer linear programming for one purpose: finding a central point of a small polytope.
#pragma once

#include <Eigen/Core>
#include <optional>
#include <vector>

namespace lehr {

/// The points x with `inequalities * x <= inequality_bounds`, `equalities * x == equality_values`
/// and `low <= x <= high`.
struct LinearSystem {
  Eigen::MatrixXd inequalities;
  Eigen::VectorXd inequality_bounds;
  Eigen::MatrixXd equalities;
  Eigen::VectorXd equality_values;
  Eigen::VectorXd low;
  Eigen::VectorXd high;
  std::vector<bool> is_integer;  ///< One per variable. Integer variables need integer bounds.
};

/// Returns a solution near the Chebyshev center, which has the largest distance from the bounds and
/// inequalities. Returns std::nullopt if there is none, or if branch and bound reaches its node
/// limit.
std::optional<Eigen::VectorXd> find_central_solution(const LinearSystem& system);

}  // namespace lehr
