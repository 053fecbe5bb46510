#include "trainers/features/transform_plans.h"

#include <cmath>
#include <numbers>

#include "trainers/features/real_fft.h"
#include "trainers/spec/wavelets.h"

namespace lehr {
namespace {

// Whitening averages over 1 / kWhiteningDivisor of the spectrum, so it flattens resonances but
// preserves sidebands.
constexpr int kWhiteningDivisor = 32;
// Zero-padding the envelope makes its spectrum dense enough for linear interpolation.
constexpr int kZeroPaddingFactor = 3;

/// Returns the sample indices of a band's periodic extension. A band of odd length first repeats
/// its last sample.
Offsets make_periodic_indices(int length, int tap_count) {
  const int period = length + length % 2;
  const int first = period - (tap_count / 2 - 1) % period;
  Offsets indices(period + tap_count - 2);
  for (int i = 0; i < std::ssize(indices); ++i)
    indices[i] = std::min((first + i) % period, length - 1);
  return indices;
}

}  // namespace

WaveletPacketPlan::WaveletPacketPlan(const TrainingSettings& settings) {
  const std::vector<double>& taps = get_low_pass_filter(settings.wavelet);
  for (std::size_t i = 0; i < taps.size(); ++i) {
    low_pass.push_back(static_cast<float>(taps[taps.size() - 1 - i]));
    high_pass.push_back(static_cast<float>(i % 2 == 0 ? taps[i] : -taps[i]));
  }
  for (int length = settings.window; std::ssize(source_indices) < settings.level;
       length = (length + 1) / 2) {
    source_indices.push_back(make_periodic_indices(length, static_cast<int>(taps.size())));
  }
}

SpectrumPlan::SpectrumPlan(const TrainingSettings& settings) {
  for (int i = 0; i < settings.window; ++i) {
    hann_window.push_back(
        static_cast<float>(std::pow(std::sin(std::numbers::pi * i / settings.window), 2)));
  }
  const long bins = find_fft_size(settings.window) / 2;
  for (long band = 0; band <= settings.bands; ++band)
    band_edges.push_back(static_cast<int>(1 + band * bins / settings.bands));
}

EnvelopePlan::EnvelopePlan(const TrainingSettings& settings, double sample_rate)
    : fft_size(find_fft_size(settings.window)),
      whitening_radius(std::max(fft_size / 4 / kWhiteningDivisor, 2)),
      envelope_length((settings.window + 1) / 2),
      envelope_fft_size(find_fft_size(kZeroPaddingFactor * envelope_length)),
      bins_per_hertz(envelope_fft_size / (sample_rate / 2)) {
  const Interval band = compute_envelope_band(settings.envelope, sample_rate);
  first_bin = static_cast<int>(std::lround(band.low / sample_rate * fft_size));
  bin_count = static_cast<int>(std::lround(band.high / sample_rate * fft_size)) - first_bin;
}

}  // namespace lehr
