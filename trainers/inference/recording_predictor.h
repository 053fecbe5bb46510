// `lehr predict` as a library: classifies recording files with a trained model. It resolves each
// file's sample rate, channels and rpm, and aggregates the predictions of its windows.
#pragma once

#include <functional>
#include <set>

#include "trainers/inference/predictor.h"
#include "trainers/readers/recording_options.h"
#include "trainers/signals/recording_table.h"

namespace lehr {

struct PredictionInputs {
  StringList paths;     ///< Files or directories; "-" is standard input.
  fs::path table_path;  ///< A recordings.csv, or empty.
  bool is_stdin_wav = false;
};

/// Returns the rows of the table, followed by one Recording with only `file` and `path` for each
/// other file. Throws InputError if there is none.
std::vector<Recording> list_input_recordings(const PredictionInputs& inputs);

/// Returns the fault orders from `options`, else from `recording`, which may be null, else from the
/// model's training data. Returns zeros if the model does not use fault orders, and throws
/// InputError if it does and they are unknown.
FaultOrders resolve_fault_orders(const TrainedModel& model, const RecordingOptions& options,
                                 const Recording* recording);

struct RecordingPrediction {
  std::vector<double> probabilities;  ///< By class: the mean over the windows.
  /// Whether at least half of the windows are novel; empty if the model has no novelty detector.
  std::optional<bool> is_novel;
  long window_count = 0;
};

/// Each callback may be empty.
struct PredictionCallbacks {
  std::function<void(long window_index, double start_seconds, const WindowPrediction&)> on_window;
  /// Called once for each distinct message.
  std::function<void(const std::string& message)> on_warning;
  /// Called after each block of standard input, once its complete windows have been reported.
  std::function<void()> on_stdin_block;
};

/// The sample rate, channels and rpm come from the first source that has them: the options, the
/// table row, the file, the model's training data.
class RecordingPredictor {
 public:
  /// `model` must outlive the predictor.
  RecordingPredictor(const TrainedModel& model, RecordingOptions options,
                     PredictionCallbacks callbacks = {});

  /// Streams the file in blocks. Throws InputError if it is unreadable, is shorter than one window
  /// or does not fit the model; the predictor remains usable.
  RecordingPrediction predict_recording(const Recording& recording);

 private:
  double resolve_sample_rate(const Recording& recording, const FileMetadata& metadata);
  StringList resolve_channels(const Recording& recording, const FileMetadata& metadata);
  double resolve_rpm(const Recording& recording, const FileMetadata& metadata);
  void report_warning(const std::string& message);

  const TrainedModel* model_;
  RecordingOptions options_;
  PredictionCallbacks callbacks_;
  Predictor predictor_;
  std::size_t channel_count_;
  double window_seconds_;
  std::set<std::string> reported_warnings_;
};

}  // namespace lehr
