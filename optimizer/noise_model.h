// Estimates the expected loss of evaluated points when the objective is noisy.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "optimizer/gaussian_process.h"
#include "optimizer/optimizer.h"

namespace lehr {

/// The losses of all complete runs at one point.
struct PointSamples {
  Point point;
  int trial_number = 0;  ///< The first trial at the point.
  std::vector<double> losses;
  bool is_eligible = true;  ///< Whether every run satisfied the limits.
};

/// With fewer points than this, the model cannot separate the noise from the objective.
inline constexpr std::size_t kMinNoiseModelPointCount = 24;

/// Returns whether two runs at one point had different losses. Only this proves noise: without a
/// repeat, a rugged deterministic objective is indistinguishable from a noisy smooth one.
bool has_differing_repeats(std::span<const PointSamples> samples);

/// Returns the ascending indices of a bounded number of `samples`: the repeated ones, and those
/// nearest to the best ones. Penalties are omitted.
std::vector<std::size_t> select_noise_model_samples(const Space& space,
                                                    std::span<const PointSamples> samples);

/// The hyperparameters of a NoiseModel.
struct NoiseKernel {
  GpKernel gp;                 ///< `gp.noise_variance` is all the variation that is not smooth.
  double max_linear_loss = 0;  ///< Higher losses are compressed logarithmically.
  double loss_scale = 1;

  /// Returns std::nullopt if there are too few `samples`, or most of their losses are equal.
  static std::optional<NoiseKernel> fit(const Space& space, std::span<const PointSamples> samples,
                                        bool is_noise_proved);
  double to_target(double loss) const;
  /// Returns whether the non-smooth variation would be significant if all of it were noise.
  bool has_significant_residuals() const;
};

/// A Gaussian process whose loss is the sum of a smooth function, a fixed offset per point, and
/// noise per run. The repeats determine how much of the non-smooth variation is noise. If there
/// are none, all of it is assumed to be.
class NoiseModel {
 public:
  /// `space` must outlive the model.
  NoiseModel(const Space& space, NoiseKernel kernel, std::vector<PointSamples> samples);

  /// Selects samples and fits a kernel. Returns std::nullopt if NoiseKernel::fit() does.
  static std::optional<NoiseModel> fit(const Space& space, std::span<const PointSamples> samples);

  const std::vector<PointSamples>& get_samples() const { return samples_; }
  /// Returns whether the noise is large relative to the variation among the samples.
  bool has_significant_noise() const;
  /// Returns the posterior mean of the loss of the sample at `index`.
  double estimate_loss(std::size_t index) const;
  /// Returns the indices of the eligible samples by ascending posterior mean.
  std::vector<std::size_t> rank_samples() const;

  /// Returns the knowledge gradient of each of `candidates`: the expected decrease of the lowest
  /// posterior mean after one more run there. `finalists` is a non-empty prefix of rank_samples().
  /// A candidate may be a sample's point.
  Eigen::ArrayXd compute_knowledge_gradients(std::span<const std::size_t> finalists,
                                             std::span<const Point> candidates) const;

 private:
  void split_residual_variance();
  Eigen::MatrixXd compute_covariance(std::span<const Point> a, std::span<const Point> b) const;

  const Space* space_;
  NoiseKernel kernel_;
  std::vector<PointSamples> samples_;
  std::vector<Point> points_;
  double noise_variance_ = 0;
  double offset_variance_ = 0;
  Eigen::MatrixXd cholesky_factor_;  // Lower triangular.
  Eigen::VectorXd weights_;
  Eigen::VectorXd posterior_means_;
};

}  // namespace lehr
