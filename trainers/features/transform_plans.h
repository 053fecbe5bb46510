// Precomputed sizes, filters and constants of the feature transforms, shared by their CPU, CUDA and
// ONNX implementations.
#pragma once

#include "trainers/kernels/buffer.h"
#include "trainers/spec/feature_shapes.h"

namespace lehr {

/// This fraction of the mean amplitude is added to each amplitude before taking the logarithm. It
/// masks quantization noise, which could reveal a recording's source to the classifier.
inline constexpr float kLogFloor = 1e-3F;

struct WaveletPacketPlan {
  /// Both filters are in correlation order: tap 0 multiplies the earliest sample.
  std::vector<float> low_pass;
  std::vector<float> high_pass;
  /// For each level, the sample indices of a band after periodic extension.
  std::vector<Offsets> source_indices;

  explicit WaveletPacketPlan(const TrainingSettings& settings);
};

struct SpectrumPlan {
  std::vector<float> hann_window;
  Offsets band_edges;  ///< Band i covers the bins in [band_edges[i], band_edges[i + 1]).

  explicit SpectrumPlan(const TrainingSettings& settings);
};

struct EnvelopePlan {
  /// Added to the relative power, so that whitening does not amplify an empty band's rounding
  /// noise.
  static constexpr double kWhiteningFloor = 1e-6;

  int fft_size = 0;   ///< Of the window.
  int first_bin = 0;  ///< The demodulated band is [first_bin, first_bin + bin_count).
  int bin_count = 0;
  int whitening_radius = 0;   ///< In bins, on each side.
  int envelope_length = 0;    ///< The envelope has half the sample rate.
  int envelope_fft_size = 0;  ///< Includes zero padding.
  double bins_per_hertz = 0;  ///< Of the envelope spectrum.

  EnvelopePlan(const TrainingSettings& settings, double sample_rate);

  /// Returns the half-open range of bins whose mean power whitens bin `i`, relative to `first_bin`.
  std::pair<int, int> get_whitening_range(int i) const {
    return {std::max(i - whitening_radius, 0), std::min(i + whitening_radius + 1, bin_count)};
  }
};

}  // namespace lehr
