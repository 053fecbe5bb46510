#include "optimizer/trust_region_step.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace lehr {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

// The damping starts where the step is short, and is divided by a ratio at each level.
constexpr double kInitialStepFraction = 0.1;
constexpr double kDampingRatio = 3;
constexpr int kMaxDampingLevels = 12;
constexpr int kMaxRejectedLevels = 2;
// A step is rated by its predicted mean plus this many standard deviations.
constexpr double kPessimism = 0.5;
// Bounds the typical change of a normalized axis that the metric considers irrelevant.
constexpr double kMaxAxisStep = 0.3;
// The perturbation is the larger of these fractions of the step and of the trials' spacing.
constexpr double kPerturbationPerStep = 0.4;
constexpr double kPerturbationPerSpacing = 0.25;
// A model with a smaller relative error needs less information, so the perturbation shrinks in
// proportion, down to a minimum.
constexpr double kReferenceRelativeError = 0.1;
constexpr double kMinPerturbationScale = 0.1;
// It is then multiplied by a random power of (1 + pending trials), between these exponents.
constexpr double kMinSpreadExponent = -0.5;
constexpr double kMaxSpreadExponent = 0.25;
// The isotropic part of the perturbation's precision, relative to the mean curvature.
constexpr double kIsotropicFraction = 0.1;

double compute_squared_norm(const VectorXd& vector, const MatrixXd& metric) {
  return vector.dot(metric * vector);
}

struct DampedStep {
  VectorXd step;
  MatrixXd curvature;  ///< hessian + damping * metric, which is positive definite.
  double relative_error =
      HUGE_VAL;  ///< The predicted standard deviation per predicted improvement.
};

/// The local model, restricted to the coordinates that a step may change.
class StepProblem {
 public:
  StepProblem(const LocalFit& fit, const StepBounds& bounds)
      : fit_(&fit),
        bounds_(&bounds),
        transform_(fit.transform(Eigen::seqN(0, fit.transform.rows()), bounds.indices)),
        metric_(multiply_matrices(transform_.transpose(), transform_)),
        hessian_(multiply_matrices(transform_.transpose(),
                                   multiply_matrices(fit.model.compute_hessian(), transform_))),
        gradient_(compute_gradient(VectorXd::Zero(transform_.cols()))) {
    metric_.diagonal().array() +=
        std::pow(fit.spacing / kMaxAxisStep, 2) / static_cast<double>(metric_.rows());
    mean_curvature_ = (hessian_.diagonal().array() / metric_.diagonal().array()).abs().mean();
  }

  /// Lowers the damping until the pessimistic prediction stops improving.
  DampedStep find_best_step() const {
    const double slope = CholeskyFactor(metric_).solve_lower(gradient_).norm();
    double damping =
        slope / (kInitialStepFraction * fit_->spacing) + kDampingRatio * mean_curvature_;
    DampedStep best{VectorXd::Zero(gradient_.size()), damping * metric_};
    double best_rating = 0;
    for (int level = 0, rejected_count = 0;
         level < kMaxDampingLevels && rejected_count < kMaxRejectedLevels; ++level) {
      std::optional<DampedStep> candidate = compute_step(damping);
      if (!candidate) break;
      const TaylorModel::Prediction change =
          fit_->model.predict_change(transform_ * candidate->step);
      const double rating = change.mean + kPessimism * change.stddev;
      ++rejected_count;
      if (rating < best_rating) {
        best = std::move(*candidate);
        best.relative_error = change.stddev / -change.mean;
        best_rating = rating;
        rejected_count = 0;
      }
      damping /= kDampingRatio;
    }
    return best;
  }

  /// Samples a direction that is long where the curvature is low, so that it costs little loss.
  VectorXd sample_perturbation(const DampedStep& damped, Random& random) const {
    VectorXd direction(gradient_.size());
    for (double& x : direction) x = random.sample_normal();
    direction = CholeskyFactor(damped.curvature + kIsotropicFraction * mean_curvature_ * metric_)
                    .solve_upper(direction);
    const double step_ratio = std::sqrt(compute_squared_norm(damped.step, damped.curvature) /
                                        compute_squared_norm(direction, damped.curvature));
    const double spacing_ratio =
        fit_->spacing / std::sqrt(compute_squared_norm(direction, metric_));
    const double scale =
        std::clamp(damped.relative_error / kReferenceRelativeError, kMinPerturbationScale, 1.0);
    return direction * scale *
           std::max(kPerturbationPerStep * step_ratio, kPerturbationPerSpacing * spacing_ratio);
  }

 private:
  VectorXd compute_gradient(const VectorXd& step) const {
    return transform_.transpose() * fit_->model.compute_gradient(transform_ * step);
  }

  /// Returns std::nullopt if the damped Hessian is not positive definite.
  std::optional<DampedStep> compute_step(double damping) const {
    MatrixXd curvature = hessian_ + damping * metric_;
    const CholeskyFactor factor(curvature);
    if (!factor.is_positive_definite()) return std::nullopt;
    VectorXd step = -factor.solve(gradient_);
    // A second iteration includes the higher-order terms, so the step follows a curved valley.
    const VectorXd correction = factor.solve(compute_gradient(step) + damping * (metric_ * step));
    if (compute_squared_norm(correction, curvature) <= compute_squared_norm(step, curvature))
      step -= correction;
    step = project_onto_box(step, curvature, *bounds_);
    return DampedStep{std::move(step), std::move(curvature)};
  }

  const LocalFit* fit_;
  const StepBounds* bounds_;
  MatrixXd transform_;
  MatrixXd metric_;
  MatrixXd hessian_;
  VectorXd gradient_;
  double mean_curvature_ = 0;
};

}  // namespace

VectorXd sample_trust_region_step(const LocalFit& fit, const StepBounds& bounds,
                                  std::size_t pending_count, Random& random) {
  const StepProblem problem(fit, bounds);
  const DampedStep damped = problem.find_best_step();
  const double spread = std::pow(1 + static_cast<double>(pending_count),
                                 random.sample_uniform(kMinSpreadExponent, kMaxSpreadExponent));
  return project_onto_box(damped.step + spread * problem.sample_perturbation(damped, random),
                          damped.curvature, bounds);
}

VectorXd project_onto_box(const VectorXd& target, const MatrixXd& metric,
                          const StepBounds& bounds) {
  VectorXd point = target;
  std::vector<Index> free_indices(target.size());
  std::iota(free_indices.begin(), free_indices.end(), 0);
  const auto is_outside = [&](Index i) {
    return point[i] < bounds.lower[i] || point[i] > bounds.upper[i];
  };
  while (std::erase_if(free_indices, is_outside) > 0) {
    point = point.cwiseMax(bounds.lower).cwiseMin(bounds.upper);
    if (free_indices.empty()) break;
    const VectorXd residual = metric * (target - point);
    point(free_indices) +=
        CholeskyFactor(metric(free_indices, free_indices)).solve(residual(free_indices));
  }
  return point;
}

}  // namespace lehr
