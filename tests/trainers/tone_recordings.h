// Synthetic recordings for tests: a sine tone of amplitude 1 in Gaussian noise.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "base/random.h"
#include "tests/test_utils.h"

namespace lehr {

inline constexpr double kLowToneFrequency = 0.4;  ///< In radians per sample.
inline constexpr double kHighToneFrequency = 2.0;

inline std::vector<float> make_tone_samples(double frequency, int sample_count,
                                            std::uint64_t seed) {
  Random random(seed);
  std::vector<float> samples(sample_count);
  for (int i = 0; i < sample_count; ++i)
    samples[i] = static_cast<float>(std::sin(frequency * i) + 0.1 * random.sample_normal());
  return samples;
}

/// Returns a text recording with one channel, `DE`, and no sample rate.
inline std::string format_tone_recording(double frequency, int sample_count, std::uint64_t seed) {
  std::string text = "DE\n";
  for (const float sample : make_tone_samples(frequency, sample_count, seed))
    text += std::to_string(sample) + '\n';
  return text;
}

/// Writes low.csv and high.csv, with 5120 samples each, and a recordings.csv that lists them at
/// 1024 Hz. Returns the table's path.
inline fs::path write_tone_dataset(const TemporaryDirectory& directory) {
  directory.write_file("low.csv", format_tone_recording(kLowToneFrequency, 5120, 1));
  directory.write_file("high.csv", format_tone_recording(kHighToneFrequency, 5120, 2));
  return directory.write_file("recordings.csv",
                              "file,label,sample_rate\nlow.csv,low,1024\nhigh.csv,high,1024\n");
}

}  // namespace lehr
