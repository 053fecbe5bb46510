// The built-in trainer: trains a trial's model on every fold, and tests the selected model.
#pragma once

#include "trainers/checkpoint.h"
#include "trainers/worker_loop.h"

namespace lehr {

/// Holds a study's training and validation data across trials. Safe to share between threads.
class Trainer {
 public:
  /// Loads the data described by the protocol's `setup` message. Throws InputError if a file does
  /// not match its checksum.
  explicit Trainer(const Json& setup);

  /// Runs a training, or a test if `request.is_test`, and returns the metrics. Throws
  /// NonFiniteLossError if the loss diverges.
  Json handle_request(const TrialRequest& request, const TrainingContext& context,
                      const StepCallback& on_step) const;

  const TrainerSpec& get_spec() const { return spec_; }

 private:
  TrainedModel make_untrained_model(const TrainingSettings& settings) const;
  Checkpoint make_checkpoint(const TrialRequest& request, const TrainingSettings& settings) const;
  Json run_training(const TrialRequest& request, const TrainingContext& context,
                    const StepCallback& on_step) const;
  Json run_test(const TrialRequest& request, const TrainingContext& context) const;
  Json score_baseline(int window_length, const SegmentSet& test_set, bool refit,
                      const TrainingContext& context) const;

  TrainerSpec spec_;
  DataPlan plan_;
  Checksums checksums_;
  std::string study_name_;
  std::vector<Segment> segments_;  // The training and validation parts; never the test part.
  SegmentSet refit_set_;           // All of `segments_`.
  std::vector<Fold> folds_;
};

}  // namespace lehr
