// The feature pipeline: converts windows of recordings to model inputs.
#pragma once

#include "trainers/features/feature_cache.h"
#include "trainers/features/standardization.h"
#include "trainers/models/examples.h"
#include "trainers/spec/architecture.h"

namespace lehr {

/// The settings and fitted statistics that define the mapping from samples to a model's input.
struct FeatureConfig {
  TrainingSettings settings;
  double sample_rate = 0;
  std::vector<Scale> channel_scales;  ///< One per recorded channel; used by global scaling.
  /// Feature standardization, indexed by [feature][channel][value]: x becomes (x - mean) * factor.
  /// Both are empty if all features are waveforms, which are not standardized.
  std::vector<float> feature_means;
  std::vector<float> feature_factors;

  /// Returns the number of channels that the model's input uses.
  int get_channel_count() const {
    return settings.fusion == Fusion::single ? 1 : static_cast<int>(channel_scales.size());
  }
};

/// The stride and augmentation of the windows taken from segments. A window's augmentation is
/// deterministic, so that its features can be cached.
struct WindowingConfig {
  int hop = 1;
  AugmentationConfig augmentation;
};

/// The inputs of make_examples(), for a device that computes the features itself.
struct WindowSource {
  FeatureConfig feature_config;
  WindowingConfig windowing;
  std::span<const Window> windows;
};

/// Returns examples that augment, scale and transform the windows of `set` and fuse their channels.
/// The segments must outlive the result. Use a cache with the segments of one DataPlan only,
/// because its keys contain recording indices.
Examples make_examples(const FeatureConfig& config, const SegmentSet& set,
                       const WindowingConfig& windowing, FeatureCache& cache);

/// Fits the channel scales and the feature standardization to `training`. Each value has its own
/// mean, but all values of one feature and channel share a factor, so that values with little
/// variance are not amplified.
FeatureConfig fit_feature_config(const TrainingSettings& settings, double sample_rate,
                                 const SegmentSet& training, FeatureCache& cache);

}  // namespace lehr
