// The state of a trust region: the trials around the best one, and the metric that shapes it.
#pragma once

#include <optional>
#include <vector>

#include "optimizer/taylor_model.h"

namespace lehr {

/// A complete trial in the coordinates of a trust region.
struct LocalTrial {
  Eigen::VectorXd position;    ///< The numeric axes, normalized to [0, 1].
  std::size_t group_hash = 0;  ///< Identifies the values of all other axes.
  double loss = 0;
};

/// A model of the loss around the center of a trust region.
struct LocalFit {
  TaylorModel model;
  /// A symmetric matrix that converts a step from the center to an offset of `model`.
  Eigen::MatrixXd transform;
  double spacing = 0;  ///< The offset norm within which there is about one trial per dimension.
};

/// Selects the trials nearest to the center, in a metric that follows the loss's Hessian. The
/// region therefore aligns with a valley, and extends along irrelevant axes.
class TrustRegion {
 public:
  explicit TrustRegion(Eigen::Index dimension);

  /// Adds a trial, and periodically adapts the metric and the model's prior.
  void add_trial(LocalTrial trial, bool is_new_center);
  /// Returns std::nullopt if there is no center, or the trials do not define a model.
  std::optional<LocalFit> fit_model() const;

 private:
  /// Returns the indices of up to `max_count` trials without a penalty, nearest to the center
  /// first.
  std::vector<std::size_t> find_nearest_trials(std::size_t max_count) const;
  void evict_trials();
  void adapt_diagonal_metric(const TaylorModel& model);
  void adapt_full_metric(const TaylorModel& model);

  std::size_t sample_count_;
  std::vector<LocalTrial> trials_;
  std::vector<Eigen::VectorXd> whitened_positions_;  // `whitening_` times each trial's position.
  std::optional<LocalTrial> center_;
  TaylorPrior prior_;
  Eigen::MatrixXd whitening_;  // The symmetric square root of the metric.
  Eigen::Index trials_since_adaptation_ = 0;
};

}  // namespace lehr
