// Trains one model epoch by epoch, and computes its predictions.
#pragma once

#include "trainers/model_file.h"
#include "trainers/models/network.h"
#include "trainers/scoring/predictions.h"

namespace lehr {

/// Returns the scheduled learning rate for the zero-based `step` out of `total_steps`.
double compute_learning_rate(const TrainingSettings& settings, std::int64_t step,
                             std::int64_t total_steps);

/// Dependencies shared by TrainingRun objects. `cache` is not owned and must outlive them.
struct TrainingContext {
  FeatureCache* cache = nullptr;
  NetworkFactory make_network;
  /// True if the network keeps its own copy of the examples. It then reads each example once, so
  /// waveform features bypass the cache.
  bool network_stores_examples = false;
};

class TrainingRun {
 public:
  /// Starts a training. `untrained_model` must have its settings, class names and resampling set.
  /// The segments of `training_set` must outlive the run.
  TrainingRun(TrainedModel untrained_model, const SegmentSet& training_set, std::uint64_t seed,
              TrainingContext context);
  /// Wraps a trained model, for prediction only.
  TrainingRun(TrainedModel model, TrainingContext context);

  /// Trains on each window once, in an order determined by the seed and the epoch, and returns the
  /// mean loss. A linear model or an SVM is fitted completely by a single call.
  double run_epoch();

  /// Appends the predictions for the non-overlapping windows of `set`.
  void predict(const SegmentSet& set, Predictions& predictions);
  /// Appends the predictions for overlapping, strongly augmented windows, to measure robustness.
  void predict_augmented(const SegmentSet& set, Predictions& predictions);

  /// Returns the number of solver steps taken.
  std::int64_t get_step_count() const { return step_count_; }
  std::int64_t get_parameter_count() const { return count_parameters(model_.weights); }
  TrainedModel get_model() const;

  /// Returns a network's weights and its solver's moments, for a checkpoint.
  Weights get_state() const;
  /// Restores the result of get_state() after `epoch_count` epochs.
  void restore_state(Weights state, int epoch_count);

 private:
  void predict(const Examples& examples, Predictions& predictions);
  Examples prepare_examples(const SegmentSet& set, const WindowingConfig& windowing) const;

  // For a network, holds the initial or restored weights; `network_` has the current ones.
  TrainedModel model_;
  TrainingContext context_;
  std::uint64_t seed_ = 0;
  TrainingTask task_;
  std::unique_ptr<Network> network_;
  std::map<SegmentSet, Examples> evaluation_examples_;
  int epoch_count_ = 0;
  std::int64_t step_count_ = 0;
};

}  // namespace lehr
