// The trust-region step: a damped Newton step on a local model, with a random perturbation.
#pragma once

#include <vector>

#include "base/random.h"
#include "optimizer/trust_region.h"

namespace lehr {

/// The coordinates that a step may change, and the bounds of each change.
struct StepBounds {
  std::vector<Eigen::Index> indices;
  Eigen::VectorXd lower;
  Eigen::VectorXd upper;
};

/// Returns the change of each of `bounds.indices`. It is the Levenberg-Marquardt step whose
/// pessimistic prediction is lowest, so the model's uncertainty determines the radius. The
/// perturbation keeps the trials from collapsing into a subspace, and spreads pending trials.
Eigen::VectorXd sample_trust_region_step(const LocalFit& fit, const StepBounds& bounds,
                                         std::size_t pending_count, Random& random);

/// Returns a point within the bounds that is near `target` in the norm of the positive definite
/// `metric`: coordinates that violate a bound are fixed at it, and the others compensate.
Eigen::VectorXd project_onto_box(const Eigen::VectorXd& target, const Eigen::MatrixXd& metric,
                                 const StepBounds& bounds);

}  // namespace lehr
