// Streaming inference: classifies the windows of a recording of any length as its samples arrive.
#pragma once

#include "trainers/model_file.h"

namespace lehr {

/// The prediction for one window.
struct WindowPrediction {
  std::span<const double> probabilities;  ///< One per class; valid until the next prediction.
  std::optional<bool> is_novel;           ///< Empty if the model has no novelty detector.
};

class Predictor {
 public:
  using PredictionCallback = std::function<void(const WindowPrediction&)>;

  /// `model` must outlive the predictor.
  explicit Predictor(const TrainedModel& model);

  /// Starts a recording. `on_prediction` is called once per non-overlapping window, in order.
  /// Throws InputError if the model's rate would exceed the maximum upsampling of `sample_rate`.
  void begin_recording(double sample_rate, const Kinematics& kinematics,
                       PredictionCallback on_prediction);
  /// Buffers `block`, and predicts each complete batch of windows. This and the methods below throw
  /// InputError if the samples overflow the model's arithmetic.
  void add_samples(const Signal& block);
  /// Predicts all complete windows in the buffer, without waiting for a full batch.
  void flush();
  /// Flushes the resamplers and predicts the remaining complete windows.
  void finish_recording();

 private:
  void predict_buffered_windows(std::size_t window_count);
  void predict_batch(std::size_t first_window, std::size_t window_count);

  const TrainedModel* model_;
  std::size_t window_length_;
  std::size_t batch_size_;
  std::unique_ptr<Network> network_;
  std::vector<Segment> batch_;  // A single segment, which `inputs_` and `spectra_` read from.
  FeatureCache empty_cache_{0};
  Examples inputs_;
  Examples spectra_;
  std::vector<Resampler> resamplers_;
  Signal buffered_samples_;
  PredictionCallback on_prediction_;
  std::vector<double> probabilities_;
};

}  // namespace lehr
