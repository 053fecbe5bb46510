// A trained model and its versioned file format. The file contains everything needed to classify
// raw samples: resampling, feature configuration, weights, calibration and novelty detector.
#pragma once

#include "trainers/features/features.h"
#include "trainers/inference/novelty_detector.h"
#include "trainers/models/network.h"

namespace lehr {

/// Properties shared by all of a study's recordings, used as defaults for inference. A field is
/// empty or zero if the recordings differ in it.
struct RecordingDefaults {
  StringList channels;
  double sample_rate = 0;
  Kinematics kinematics;
};

struct TrainedModel {
  FeatureConfig feature_config;
  StringList class_names;
  ResamplingConfig resampling;
  RecordingDefaults recording_defaults;
  Json provenance;  ///< Study, trial, repeat, seed, epochs, split and data checksums.
  Weights weights;
  /// The softmax temperature: probabilities = softmax(scores / temperature). Absent in format 1.
  std::optional<double> temperature;
  /// Present only in a tested model of format 2.
  std::optional<NoveltyDetector> novelty_detector;

  Architecture get_architecture() const;
  /// Returns the model as a CPU network, for scoring only.
  std::unique_ptr<Network> make_cpu_network() const;

  /// Replaces `path` atomically.
  void save(const fs::path& path) const;
  /// Throws InputError if the file is corrupt or invalid, or has a newer format version.
  static TrainedModel load(const fs::path& path);
};

}  // namespace lehr
