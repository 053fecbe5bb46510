// A Gaussian process for one quantity of the trials, in that quantity's own units.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "optimizer/gaussian_process.h"
#include "optimizer/optimizer.h"

namespace lehr {

/// The observations and the chain state from which the surrogate is built.
struct SurrogateData {
  std::span<const Observation> trials;
  /// The kernel hyperparameters are fitted to the first `fit_count` trials.
  std::size_t fit_count = 0;
  std::vector<Point> pending_points;
  double cooling_fraction = 0;    ///< Decreases from 1, at the start of a chain, to 0.
  std::size_t current_index = 0;  ///< The index in `trials` of the chain's state, a complete trial.
};

/// One value per trial; absent if the trial does not train the model.
using TrialValues = std::vector<std::optional<double>>;
using ValueExtractor = std::function<TrialValues(std::span<const Observation>)>;

struct MetricModelOptions {
  bool use_additive_term = true;
  float log_noise_prior = GpKernel::kDefaultLogNoisePrior;
  /// Whether the pending points and the trials without a value are imputed with the posterior
  /// mean, which removes the uncertainty around them.
  bool imputes_missing_values = false;
};

class MetricModel {
 public:
  /// Fits the hyperparameters only if `kernel` is empty, and then stores them there.
  MetricModel(const Space& space, const SurrogateData& data, const ValueExtractor& extract_values,
              const MetricModelOptions& options, std::optional<GpKernel>& kernel);

  GpPrediction predict(const EncodedPoints& queries) const;
  /// Like predict(), but the standard deviation includes the observation noise.
  GpPrediction predict_observations(const EncodedPoints& queries) const;
  /// Returns the posterior mean at a trial, or at a pending point if `index` is past the trials.
  /// Requires `imputes_missing_values`.
  float get_fitted_mean(std::size_t index) const;

 private:
  struct TrainingSet;
  MetricModel(const Space& space, TrainingSet training_set);

  GaussianProcess process_;
  std::vector<Eigen::Index> input_rows_;  // The row in the GP's inputs of each trial.
  float target_mean_;
  float target_stddev_;
};

/// Returns log(P(X < bound)) for each predicted normal distribution X.
Eigen::ArrayXf compute_log_probability_below(const GpPrediction& prediction, double bound);

}  // namespace lehr
