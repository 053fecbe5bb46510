#include "trainers/inference/recording_predictor.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "trainers/readers/header_parsing.h"
#include "trainers/readers/sample_stream.h"

namespace lehr {
namespace {

// A rate derived from a file's rounded timestamps is inexact. Within this relative tolerance of the
// training rate, resampling would only add error.
constexpr double kSampleRateTolerance = 1e-3;

class PredictionAccumulator {
 public:
  void add_window(const WindowPrediction& prediction) {
    probability_sums_.resize(prediction.probabilities.size());
    std::ranges::transform(probability_sums_, prediction.probabilities, probability_sums_.begin(),
                           std::plus());
    ++window_count_;
    if (prediction.is_novel)
      novel_count_ = novel_count_.value_or(0) + (*prediction.is_novel ? 1 : 0);
  }

  long get_window_count() const { return window_count_; }

  RecordingPrediction compute_mean() const {
    RecordingPrediction mean{.probabilities = probability_sums_, .window_count = window_count_};
    for (double& probability : mean.probabilities)
      probability /= static_cast<double>(window_count_);
    if (novel_count_) mean.is_novel = 2 * *novel_count_ >= window_count_;
    return mean;
  }

 private:
  std::vector<double> probability_sums_;
  long window_count_ = 0;
  std::optional<long> novel_count_;
};

}  // namespace

std::vector<Recording> list_input_recordings(const PredictionInputs& inputs) {
  std::vector<Recording> recordings;
  if (!inputs.table_path.empty()) recordings = read_recording_table(inputs.table_path);
  for (const std::string& name : inputs.paths) {
    const fs::path path = name == "-" && inputs.is_stdin_wav ? "-.wav" : name;
    if (!fs::is_directory(path)) {
      recordings.push_back({.file = name, .path = path});
      continue;
    }
    for (const fs::path& file : list_recordings(path))
      recordings.push_back({.file = file.string(), .path = file});
  }
  if (recordings.empty())
    throw InputError("no input: pass a file, a directory, - for standard input, or --table");
  return recordings;
}

FaultOrders resolve_fault_orders(const TrainedModel& model, const RecordingOptions& options,
                                 const Recording* recording) {
  const TrainingSettings& settings = model.feature_config.settings;
  if (!settings.uses_feature(FeatureKind::envelope) || settings.envelope.axis != OrderAxis::faults)
    return {};
  if (options.fault_orders) return parse_fault_orders(*options.fault_orders, "--fault-orders");
  if (recording != nullptr &&
      (recording->cells.contains("bpfo") || recording->cells.contains("balls")))
    return read_fault_orders(*recording);
  const FaultOrders& training_orders = model.recording_defaults.kinematics.fault_orders;
  if (training_orders != FaultOrders()) return training_orders;
  throw InputError("the model requires the bearing's fault orders; pass --fault-orders BPFO,BPFI");
}

RecordingPredictor::RecordingPredictor(const TrainedModel& model, RecordingOptions options,
                                       PredictionCallbacks callbacks)
    : model_(&model),
      options_(std::move(options)),
      callbacks_(std::move(callbacks)),
      predictor_(model),
      channel_count_(model.feature_config.channel_scales.size()),
      window_seconds_(model.feature_config.settings.window / model.resampling.target_rate) {}

RecordingPrediction RecordingPredictor::predict_recording(const Recording& recording) {
  SampleStream stream(recording.path);
  const double sample_rate = resolve_sample_rate(recording, stream.get_metadata());
  const StringList channels = resolve_channels(recording, stream.get_metadata());
  stream.select_channels(channels, sample_rate);
  if (const auto count = std::max<std::size_t>(channels.size(), 1); count != channel_count_) {
    throw InputError(fmt::format(
        "{}: the model requires {}, got {}; select them with --channels, joined by +",
        recording.file, format_count(static_cast<long>(channel_count_), "channel"), count));
  }

  PredictionAccumulator accumulator;
  const Kinematics kinematics{resolve_rpm(recording, stream.get_metadata()),
                              resolve_fault_orders(*model_, options_, &recording)};
  predictor_.begin_recording(sample_rate, kinematics, [&](const WindowPrediction& prediction) {
    const long index = accumulator.get_window_count();
    if (callbacks_.on_window)
      callbacks_.on_window(index, static_cast<double>(index) * window_seconds_, prediction);
    accumulator.add_window(prediction);
  });
  std::vector<ChannelStatistics> statistics(channel_count_);
  for (Signal block; stream.read_block(block);) {
    for (std::size_t i = 0; i < channel_count_; ++i) statistics[i].add_samples(block[i]);
    predictor_.add_samples(block);
    if (!stream.is_stdin()) continue;
    predictor_.flush();
    if (callbacks_.on_stdin_block) callbacks_.on_stdin_block();
  }
  predictor_.finish_recording();

  if (accumulator.get_window_count() == 0) {
    throw InputError(fmt::format(
        "{}: the recording is {:.3g} s long, but one window requires {:.3g} s", recording.file,
        static_cast<double>(statistics[0].get_sample_count()) / sample_rate, window_seconds_));
  }
  for (std::size_t i = 0; i < channel_count_; ++i) {
    const std::string prefix = channels.empty() ? "" : channels[i] + " in ";
    for (const std::string& warning : statistics[i].get_warnings())
      report_warning(fmt::format("{}{} {}", prefix, recording.file, warning));
  }
  return accumulator.compute_mean();
}

double RecordingPredictor::resolve_sample_rate(const Recording& recording,
                                               const FileMetadata& metadata) {
  if (options_.sample_rate) return *options_.sample_rate;
  if (recording.sample_rate > 0) return recording.sample_rate;
  const double training_rate = model_->recording_defaults.sample_rate;
  if (metadata.sample_rate) {
    const double difference = std::abs(*metadata.sample_rate - training_rate);
    return difference <= kSampleRateTolerance * training_rate ? training_rate
                                                              : *metadata.sample_rate;
  }
  if (training_rate == 0)
    throw InputError(recording.file + ": the sample rate is unknown; pass --sample-rate");
  report_warning(
      fmt::format("assuming {:g} Hz, as in training, for files without a sample rate; pass "
                  "--sample-rate to override",
                  training_rate));
  return training_rate;
}

/// An empty result selects the file's only signal.
StringList RecordingPredictor::resolve_channels(const Recording& recording,
                                                const FileMetadata& metadata) {
  if (options_.channels) return split_channels(*options_.channels);
  if (!recording.channels.empty()) return recording.channels;
  const StringList& training_channels = model_->recording_defaults.channels;
  if (channel_count_ > 1 || metadata.signal_channels.size() != 1 ||
      training_channels == metadata.signal_channels)
    return training_channels;
  if (!training_channels.empty()) {
    report_warning(fmt::format("assuming that a file's only signal is the training channel {}",
                               training_channels[0]));
  }
  return {};
}

/// Returns 0 if the model does not use the shaft speed.
double RecordingPredictor::resolve_rpm(const Recording& recording, const FileMetadata& metadata) {
  if (!model_->feature_config.settings.uses_feature(FeatureKind::envelope)) return 0;
  if (options_.rpm) return *options_.rpm;
  if (recording.cells.contains("rpm")) return read_rpm(recording);
  if (const auto rpm = metadata.rpm ? metadata.rpm : parse_rpm_comment(recording.file)) return *rpm;
  const double training_rpm = model_->recording_defaults.kinematics.rpm;
  if (training_rpm == 0) {
    throw InputError(recording.file +
                     ": the shaft speed is unknown, and the model requires it; pass --rpm");
  }
  report_warning(fmt::format(
      "assuming {:g} rpm, as in training, for files without a shaft speed; pass --rpm to override",
      training_rpm));
  return training_rpm;
}

void RecordingPredictor::report_warning(const std::string& message) {
  if (reported_warnings_.insert(message).second && callbacks_.on_warning)
    callbacks_.on_warning(message);
}

}  // namespace lehr
