#include "trainers/signals/copy_detector.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>
#include <unsupported/Eigen/FFT>

namespace lehr {
namespace {

constexpr std::ptrdiff_t kMinFrameLength = 1024;
// A long frame resolves the noise between tones, and a short one fits into a short overlap.
constexpr std::array<std::ptrdiff_t, 2> kFrameLengths{8192, 2048};
constexpr std::ptrdiff_t kLevelBlockLength = 32;
// Limits the comparisons of starts, so that the cost is linear in the number of signals.
constexpr std::size_t kMaxComparedStarts = 256;
// The correlation is interpolated by this factor, because the lag may be a fraction of a sample.
constexpr std::size_t kLagOversampling = 4;
// The error of a SignalAlignment plus the width of the correlation's peak, in samples.
constexpr std::size_t kMaxAlignmentError = 8;
// A copy scores up to 1, and independent recordings about 0.
constexpr double kMinWhitenedCorrelation = 0.35;
// Excludes different signals to which a simulation has added the same noise.
constexpr double kMinCorrelation = 0.5;

using HalfSpectrum = Eigen::VectorXcd;  // The bins from DC to the Nyquist frequency.

/// The maxima of the magnitude of a normalized cross-correlation.
struct CorrelationPeaks {
  double aligned = 0;  ///< Near lag 0.
  double other = 0;
};

Eigen::FFT<double> make_half_spectrum_fft() {
  Eigen::FFT<double> fft;
  fft.SetFlag(Eigen::FFT<double>::HalfSpectrum);
  fft.SetFlag(Eigen::FFT<double>::Unscaled);
  return fft;
}

/// Applies a Hann window, and pads `frame` with zeros to a power of two.
HalfSpectrum compute_frame_spectrum(std::span<const float> frame) {
  const auto length = static_cast<double>(frame.size());
  const double mean = std::accumulate(frame.begin(), frame.end(), 0.0) / length;
  std::vector<double> windowed(std::bit_ceil(frame.size()));
  for (std::size_t i = 0; i < frame.size(); ++i) {
    const double sine = std::sin(std::numbers::pi * static_cast<double>(i) / length);
    windowed[i] = (frame[i] - mean) * sine * sine;
  }
  HalfSpectrum spectrum(std::ssize(windowed) / 2 + 1);
  make_half_spectrum_fft().fwd(spectrum.data(), windowed.data(), std::ssize(windowed));
  return spectrum;
}

CorrelationPeaks correlate_spectra(const HalfSpectrum& spectrum,
                                   const HalfSpectrum& other_spectrum) {
  std::vector<double> correlation(kLagOversampling * 2 * (spectrum.size() - 1));
  HalfSpectrum cross_spectrum = HalfSpectrum::Zero(std::ssize(correlation) / 2 + 1);
  // The inverse transform counts each bin twice.
  cross_spectrum.head(spectrum.size()) =
      spectrum.normalized().cwiseProduct(other_spectrum.normalized().conjugate()) / 2;
  make_half_spectrum_fft().inv(correlation.data(), cross_spectrum.data(), std::ssize(correlation));
  CorrelationPeaks peaks;
  for (std::size_t i = 0; i < correlation.size(); ++i) {
    const std::size_t lag = std::min(i, correlation.size() - i) / kLagOversampling;
    double& peak = lag < kMaxAlignmentError ? peaks.aligned : peaks.other;
    peak = std::max(peak, std::abs(correlation[i]));
  }
  return peaks;
}

/// Band-passes `frame` and scales each block to unit norm, so that the intervals between impacts
/// have as much weight as the impacts.
std::vector<float> equalize_level(std::span<const float> frame) {
  const Eigen::Map<const Eigen::VectorXf> input(frame.data(), std::ssize(frame));
  Eigen::VectorXf output = input.tail(input.size() - 2) - input.head(input.size() - 2);
  for (std::ptrdiff_t i = 0; i < output.size(); i += kLevelBlockLength)
    output.segment(i, std::min(kLevelBlockLength, output.size() - i)).normalize();
  return {output.begin(), output.end()};
}

bool are_correlated(std::span<const float> frame, std::span<const float> other_frame) {
  return correlate_spectra(compute_frame_spectrum(frame), compute_frame_spectrum(other_frame))
             .aligned >= kMinCorrelation;
}

/// After whitening (GCC-PHAT) all frequencies have equal weight, so shared tones add little to the
/// correlation. A shared periodic component is subtracted, because it also correlates at other
/// lags.
bool has_shared_noise(std::span<const float> frame, std::span<const float> other_frame) {
  const CorrelationPeaks peaks = correlate_spectra(compute_frame_spectrum(frame).cwiseSign(),
                                                   compute_frame_spectrum(other_frame).cwiseSign());
  return peaks.aligned - peaks.other >= kMinWhitenedCorrelation &&
         are_correlated(equalize_level(frame), equalize_level(other_frame));
}

/// Compares the longest correlated frames around the aligned positions.
bool is_copy(std::span<const float> samples, std::span<const float> other_samples,
             const SignalAlignment& alignment) {
  const std::ptrdiff_t length_before = std::min(alignment.position, alignment.other_position);
  const std::ptrdiff_t length_after =
      std::min(std::ssize(samples) - alignment.position,
               std::ssize(other_samples) - alignment.other_position);
  if (length_before + length_after < kMinFrameLength) return false;
  for (const std::ptrdiff_t max_length : kFrameLengths) {
    const std::ptrdiff_t length = std::min(max_length, length_before + length_after);
    const std::ptrdiff_t lead = std::clamp(length / 2, length - length_after, length_before);
    const std::span<const float> frame = samples.subspan(alignment.position - lead, length);
    const std::span<const float> other_frame =
        other_samples.subspan(alignment.other_position - lead, length);
    if (are_correlated(frame, other_frame)) return has_shared_noise(frame, other_frame);
  }
  return false;
}

/// Returns the band-passed first kMinFrameLength samples, scaled to unit norm.
Eigen::VectorXf get_normalized_start(std::span<const float> samples) {
  const Eigen::Map<const Eigen::VectorXf> start(samples.data(), kMinFrameLength);
  return (start.tail(kMinFrameLength - 2) - start.head(kMinFrameLength - 2)).normalized();
}

}  // namespace

std::optional<SignalAlignment> CopyDetector::find_similar_start(
    std::span<const float> samples, const std::function<bool(std::size_t)>& is_relevant) const {
  if (std::ssize(samples) < kMinFrameLength) return std::nullopt;
  const Eigen::VectorXf start = get_normalized_start(samples);
  std::optional<SignalAlignment> alignment;
  double max_correlation = kMinWhitenedCorrelation;
  for (std::size_t i = signals_.size() - std::min(signals_.size(), kMaxComparedStarts);
       i < signals_.size(); ++i) {
    if (std::ssize(signals_[i]) < kMinFrameLength || !is_relevant(i)) continue;
    const double correlation = std::abs(start.dot(get_normalized_start(signals_[i])));
    if (correlation > max_correlation) {
      max_correlation = correlation;
      alignment = SignalAlignment{.other_index = i};
    }
  }
  return alignment;
}

std::optional<SignalAlignment> CopyDetector::add_signal(
    std::vector<float> samples, const std::function<bool(std::size_t)>& is_relevant) {
  std::vector<SignalAlignment> alignments = index_.add_signal(samples, is_relevant);
  if (const std::optional<SignalAlignment> start = find_similar_start(samples, is_relevant))
    alignments.push_back(*start);
  signals_.push_back(std::move(samples));
  for (const SignalAlignment& alignment : alignments) {
    if (is_copy(signals_.back(), signals_[alignment.other_index], alignment)) return alignment;
  }
  return std::nullopt;
}

}  // namespace lehr
