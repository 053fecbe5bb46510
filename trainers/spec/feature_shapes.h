// The output shape of each feature, and its requirements on the settings and the dataset.
#pragma once

#include <array>

#include "trainers/spec/settings.h"

namespace lehr {

/// A two-dimensional size.
struct Extent {
  int height = 1;
  int width = 1;

  int get_area() const { return height * width; }
};

/// Returns the size of one feature for one channel of one window.
Extent compute_feature_extent(const TrainingSettings& settings, FeatureKind feature);
/// Returns the size of the model input for one channel. Several features are flattened and
/// concatenated into one row.
Extent compute_input_extent(const TrainingSettings& settings);

/// Throws InputError if the feature settings are inconsistent with each other or with `window`.
void check_feature_settings(const TrainingSettings& settings);

/// A bearing's characteristic defect frequencies, as multiples of the shaft frequency: outer race,
/// inner race and ball.
using FaultOrders = std::array<double, 3>;

struct Interval {
  double low = 0;
  double high = 0;
};

/// Returns the demodulation band of the envelope spectrum, in Hz.
Interval compute_envelope_band(const EnvelopeSettings& envelope, double sample_rate);
/// Returns the range of shaft orders that each bin of the envelope spectrum covers.
std::vector<Interval> compute_envelope_bins(const EnvelopeSettings& envelope,
                                            const FaultOrders& fault_orders);

/// The properties of a study's recordings that are known before the first trial.
struct DatasetInfo {
  double sample_rate = 0;  ///< In Hz.
  int channel_count = 1;
  int class_count = 2;
  /// The sample count of the shortest segment, which is one split part of one recording.
  std::size_t min_segment_length = 0;
  std::string shortest_segment_name;  ///< For error messages.
  double min_rpm = 0;
  /// Why the rpm, which `envelope` requires, is unavailable; empty if it is available.
  std::string missing_rpm_reason;
  /// Why the fault orders, which `axis: faults` requires, are unavailable; empty if they are
  /// available.
  std::string missing_fault_orders_reason;
};

/// Throws InputError if the window or the features of `settings` cannot be computed on `dataset`.
void check_data_compatibility(const DatasetInfo& dataset, const TrainingSettings& settings);

}  // namespace lehr
