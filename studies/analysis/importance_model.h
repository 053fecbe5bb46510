// Hyperparameter importance: Sobol total-effect indices of a Gaussian process that is fitted to a
// study's trials.
#pragma once

#include <memory>

#include "search_spaces/space.h"
#include "studies/store/records.h"

namespace lehr {

class ImportanceModel {
 public:
  /// Fits the model to at most 160 of the trials, selected to cover `space`, which must outlive the
  /// model. Returns std::nullopt if fewer than 8 trials have a value, if all values are equal, or
  /// if `space` has more than 100 axes.
  static std::optional<ImportanceModel> fit(const Space& space, const std::vector<Trial>& trials);

  /// Returns the cross-validated coefficient of determination, clamped to [0, 1].
  double get_r_squared() const { return r_squared_; }
  /// Returns the number of trials to which the model was fitted.
  int get_trial_count() const { return trial_count_; }

  /// Returns the total-effect index of each parameter: the expected fraction of the objective's
  /// variance over the space that it causes. An interaction counts for each of its parameters, so
  /// the sum can exceed 1. The effect of a length that lists share goes to those whose items have
  /// an effect, or else to the list that declares it.
  std::vector<double> compute_importances() const;
  /// Returns the posterior mean of the primary objective at each point.
  std::vector<double> predict(const std::vector<Point>& points) const;

 private:
  struct StandardizedModel;

  const Space* space_ = nullptr;
  std::shared_ptr<const StandardizedModel> model_;
  double r_squared_ = 0;
  int trial_count_ = 0;
};

}  // namespace lehr
