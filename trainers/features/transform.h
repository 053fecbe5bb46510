// The interface of a feature transform, which computes one kind of feature from scaled samples.
#pragma once

#include <memory>
#include <span>

#include "trainers/signals/kinematics.h"

namespace lehr {

class FeatureTransform {
 public:
  FeatureTransform() = default;
  FeatureTransform(const FeatureTransform&) = delete;
  FeatureTransform& operator=(const FeatureTransform&) = delete;
  virtual ~FeatureTransform() = default;

  /// Transforms `kinematics.size()` traces, at most kMaxVectorLanes. A trace is one channel of one
  /// window; `traces` holds them consecutively in a Buffer. Writes compute_feature_extent() values
  /// per trace to `out`.
  virtual void compute_features(const float* traces, std::span<const Kinematics> kinematics,
                                float* out) = 0;
};

/// docs/features.md defines each transform.
std::unique_ptr<FeatureTransform> make_wavelet_packet_transform(const TrainingSettings& settings);
std::unique_ptr<FeatureTransform> make_emd_transform(const TrainingSettings& settings);
std::unique_ptr<FeatureTransform> make_spectrum_transform(const TrainingSettings& settings);
std::unique_ptr<FeatureTransform> make_envelope_transform(const TrainingSettings& settings,
                                                          double sample_rate);

/// Returns the transform that computes `feature`, or null for `raw`.
std::unique_ptr<FeatureTransform> make_feature_transform(const TrainingSettings& settings,
                                                         FeatureKind feature, double sample_rate);

/// Replaces each amplitude with its natural logarithm, after adding a floor (see kLogFloor). If
/// `subtract_mean` is true, centres the result on zero.
void apply_log_scale(std::span<float> amplitudes, bool subtract_mean);

}  // namespace lehr
