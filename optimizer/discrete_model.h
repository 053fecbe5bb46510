// A Gaussian process over a discrete space that holds about 1,000 trials. It supports only the
// posterior mean, which it updates in linear time when a point changes in a few axes.
#pragma once

#include <vector>

#include "optimizer/discrete_kernel.h"
#include "optimizer/optimizer.h"

namespace lehr {

/// The Cholesky factor grows by one row per trial. The kernel is refitted at geometrically spaced
/// trial counts, so the model depends only on the sequence of add_trial() calls.
class DiscreteModel {
 public:
  /// A point with its prediction.
  struct Query {
    Point point;
    Eigen::ArrayXf distances;  ///< The weighted distance from each trial.
    double mean = 0;           ///< The posterior mean of the target, plus a constant.
  };

  /// `space` must outlive the model.
  explicit DiscreteModel(const Space& space) : space_(&space) {}

  /// Stores a trial without fitting anything. Only the first loss is modeled.
  void add_trial(const Point& point, const TrialResult& result);
  /// Fits the model to the stored trials. The methods below require that it returned true, which
  /// it does once there are enough trials with distinct losses.
  bool update_posterior();

  Query predict(Point point) const;
  /// Equivalent to predict(point), in time proportional to the number of axes that differ.
  Query predict_move(const Query& from, Point point) const;

  /// Returns the standard deviation of the change in the target when one typical axis changes, as
  /// estimated from the differences among the trials.
  double estimate_move_stddev() const;
  const LossTransform& get_transform() const { return kernel_.transform; }

 private:
  struct Sample {
    Point point;
    std::optional<double> loss;
    bool is_forecast = false;
  };

  float encode_coordinate(Eigen::Index axis, double coordinate) const;
  Eigen::ArrayXf compute_distances(const Point& point) const;
  void evict_samples();
  void fit_kernel();
  void append_row(const Sample& sample);

  const Space* space_;
  std::vector<Sample> samples_;
  std::size_t fit_count_ = 0;  // The kernel is fitted to this many leading samples.
  bool is_kernel_outdated_ = false;

  bool has_kernel_ = false;
  DiscreteKernel kernel_;
  Eigen::Index row_count_ = 0;       // The number of samples in the members below.
  Eigen::ArrayXXf codes_;            // A row per sample and a column per axis.
  Eigen::MatrixXf cholesky_factor_;  // Upper triangular.
  Eigen::VectorXf whitened_targets_;
  Eigen::VectorXf weights_;
  double squared_residual_sum_ = 0;  // Over the whitened targets of complete trials.
  int residual_count_ = 0;
};

}  // namespace lehr
