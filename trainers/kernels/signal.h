// SIMD kernels of feature extraction: sample statistics, scaling and the wavelet filter bank.
#pragma once

#include <span>

namespace lehr {

/// Sums of (sample - origin), in double precision so that their accuracy does not depend on a
/// sensor's offset or unit.
struct SampleSums {
  double sum = 0;
  double sum_of_squares = 0;
};

// These three functions never read past the end of `samples`, so it need not be in a Buffer.

SampleSums sum_samples(std::span<const float> samples, float origin);
/// Returns the minimum and the maximum. `samples` must not be empty.
std::pair<float, float> find_min_max(std::span<const float> samples);
/// output = (samples - mean) * factor.
void scale_samples(std::span<const float> samples, float mean, float factor, float* output);

/// A two-channel analysis filter bank with decimation by 2, applied to kMaxVectorLanes signals in
/// parallel. All sample arrays are [sample][signal].
struct FilterBankArgs {
  std::span<const float> low_pass;  ///< Coefficients in correlation order, like `high_pass`.
  std::span<const float> high_pass;
  std::span<const int> source_offsets;  ///< Tap t of output i reads entry 2 * i + t.
  int output_count = 0;
};

/// Splits `band` into its approximation (low-pass) and detail (high-pass) coefficients.
void filter_and_decimate(const FilterBankArgs& args, const float* band, float* low_band,
                         float* high_band);

}  // namespace lehr
