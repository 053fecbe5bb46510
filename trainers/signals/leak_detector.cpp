#include "trainers/signals/leak_detector.h"

#include <fmt/format.h>

#include <bit>
#include <boost/container_hash/hash.hpp>
#include <cmath>

#include "base/bytes.h"
#include "trainers/kernels/signal.h"

namespace lehr {
namespace {

constexpr std::size_t kPatternLength = 64;
// Limits the fingerprints stored per slope pattern, which a periodic signal repeats many times.
constexpr std::uint64_t kMaxFingerprintsPerPattern = 8;
constexpr double kMaxDecimationFactor = 64;
// The rates of the analysis bands, relative to the lowest sample rate. The first excludes the
// transition band of any resampler. The second finds a copy that has lost its high frequencies.
constexpr std::array kBandRateFactors{0.8, 0.2};

/// Selects 1 in 64 of the slope patterns that are not mostly constant. Bit i of a pattern is set if
/// the signal increased i samples earlier. The multiplier must not be the golden ratio: the hash
/// map uses that, so the selected keys would cluster in a small range of its buckets.
bool is_selected_pattern(std::uint64_t slope_pattern) {
  return (slope_pattern * 0xbf58476d1ce4e5b9 >> 58U) == 0 && std::popcount(slope_pattern) >= 16;
}

[[noreturn]] void throw_leak_error(const PlannedRecording& planned, std::string_view relation,
                                   const PlannedRecording& other, std::string_view hint = "") {
  throw InputError(fmt::format(
      "{} {} {} ({}), which is in another part of the split; this would leak data{}",
      planned.recording.file, relation, other.recording.file, other.recording.location, hint));
}

}  // namespace

LeakDetector::LeakDetector(const DataPlan& plan) {
  for (const PlannedRecording& planned : plan.recordings)
    sample_rates_.insert(planned.recording.sample_rate);
  for (const double factor : kBandRateFactors) bands_.push_back({factor * *sample_rates_.begin()});
}

void LeakDetector::add_recording(const PlannedRecording& planned, const std::string& file_checksum,
                                 const Signal& signal) {
  const auto check_duplicate = [&](const std::string& key, std::string_view relation,
                                   std::string_view hint = "") {
    const PlannedRecording& other =
        *first_recording_by_key_.try_emplace(key, &planned).first->second;
    if (!other.ranges[0].is_same_partition(planned.ranges[0]))
      throw_leak_error(planned, relation, other, hint);
  };
  for (const std::vector<float>& samples : signal) {
    check_duplicate(std::to_string(boost::hash_value(as_bytes(samples))),
                    "has the same samples as");
    for (const SegmentRange& range : planned.ranges) add_segment({&planned, &range}, samples);
  }
  check_duplicate(file_checksum + planned.recording.get_recording_id(), "is the same file as",
                  ". If the file contains separate recordings, name them in a column `recording`");
}

void LeakDetector::add_segment(const SegmentSource& source, const std::vector<float>& channel) {
  const auto [begin, end] = source.range->get_sample_range(channel.size());
  const std::span<const float> samples = std::span(channel).subspan(begin, end - begin);
  add_fingerprints(source, samples, begin, 1);
  // Decimation without a low-pass filter aliases the spectrum, but preserves the samples.
  for (const double other_rate : sample_rates_) {
    const double ratio = source.recording->recording.sample_rate / other_rate;
    if (ratio < 2 || ratio > kMaxDecimationFactor || ratio != std::floor(ratio)) continue;
    const auto stride = static_cast<std::size_t>(ratio);
    for (std::size_t phase = 0; phase < stride; ++phase) {
      std::vector<float> decimated;
      for (std::size_t i = phase; i < samples.size(); i += stride) decimated.push_back(samples[i]);
      add_fingerprints(source, decimated, begin + phase, stride);
    }
  }
  add_to_bands(source, samples, begin);
}

void LeakDetector::add_fingerprints(const SegmentSource& source, std::span<const float> samples,
                                    std::size_t first_index, std::size_t stride) {
  std::uint64_t slope_pattern = 0;
  for (std::size_t i = 1; i < samples.size(); ++i) {
    slope_pattern = slope_pattern << 1U | (samples[i] > samples[i - 1] ? 1 : 0);
    if (i < kPatternLength || !is_selected_pattern(slope_pattern)) continue;
    SampleFingerprint fingerprint{.source = source};
    const auto [low, high] = find_min_max(samples.subspan(i - kPatternLength, kPatternLength));
    for (std::size_t j = 0; j < fingerprint.normalized_samples.size(); ++j)
      fingerprint.normalized_samples[j] = (samples[i - 11 * j] - low) / (high - low);

    for (std::uint64_t key = slope_pattern; key - slope_pattern < kMaxFingerprintsPerPattern;
         ++key) {
      const auto [entry, is_new] = fingerprints_.try_emplace(key, fingerprint);
      if (is_new) break;
      const SampleFingerprint& other = entry->second;
      const bool is_same =
          std::ranges::equal(fingerprint.normalized_samples, other.normalized_samples,
                             [](float a, float b) { return std::abs(a - b) < 2e-5F; });
      if (is_same && source.can_leak_into(other.source)) {
        throw_leak_error(
            *source.recording,
            fmt::format("shares samples near sample {} with", first_index + i * stride + 1),
            *other.source.recording);
      }
    }
  }
}

void LeakDetector::add_to_bands(const SegmentSource& source, std::span<const float> samples,
                                std::size_t first_index) {
  sources_.push_back(source);
  const double source_rate = source.recording->recording.sample_rate;
  const auto is_relevant = [&](std::size_t index) { return source.can_leak_into(sources_[index]); };
  std::vector<float> resampled;
  double previous_rate = source_rate;
  for (auto& [sample_rate, detector] : bands_) {
    // Each band is resampled from the preceding one.
    resampled = ResamplingConfig{sample_rate}.resample(samples, previous_rate);
    samples = resampled;
    previous_rate = sample_rate;
    const std::optional<SignalAlignment> copy = detector.add_signal(resampled, is_relevant);
    if (!copy) continue;
    const auto offset =
        static_cast<std::size_t>(static_cast<double>(copy->position) * source_rate / sample_rate);
    throw_leak_error(*source.recording,
                     fmt::format("shares a resampled or requantized signal near sample {} with",
                                 first_index + offset + 1),
                     *sources_[copy->other_index].recording);
  }
}

}  // namespace lehr
