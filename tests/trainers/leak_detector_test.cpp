#include "trainers/signals/leak_detector.h"

#include <gmock/gmock.h>

#include "tests/trainers/tone_recordings.h"

namespace lehr {
namespace {

constexpr double kOriginalRate = 24'000;
constexpr int kOriginalLength = 48'000;

/// Returns the error for `test_samples` in the test part after `train_samples`, or "" if none.
std::string find_leak(const std::vector<float>& train_samples,
                      const std::vector<float>& test_samples, double test_rate,
                      SplitPart second_part = SplitPart::test) {
  DataPlan plan;
  plan.recordings.resize(2);
  plan.recordings[0].recording.sample_rate = kOriginalRate;
  plan.recordings[0].ranges = {{SplitPart::train}};
  plan.recordings[1].recording.sample_rate = test_rate;
  plan.recordings[1].ranges = {{second_part}};
  LeakDetector detector(plan);
  try {
    detector.add_recording(plan.recordings[0], "first", {train_samples});
    detector.add_recording(plan.recordings[1], "second", {test_samples});
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

/// Returns strictly periodic impacts with a tone, in noise that depends on `seed`.
std::vector<float> make_impact_samples(double noise_deviation, std::uint64_t seed) {
  Random random(seed);
  std::vector<float> samples(kOriginalLength);
  for (int i = 0; i < kOriginalLength; ++i) {
    const double elapsed = std::fmod(i, 223.7);
    samples[i] =
        static_cast<float>(std::exp(-elapsed / 12) * std::sin(0.8 * elapsed) +
                           0.3 * std::sin(0.01 * i) + noise_deviation * random.sample_normal());
  }
  return samples;
}

TEST(LeakDetector, RejectsResampledCroppedScaledAndRequantizedCopies) {
  const std::vector<float> original = make_impact_samples(0.1, 1);
  for (const double rate : {6000, 11'025, 24'000, 44'100}) {
    std::vector<float> copy =
        ResamplingConfig{rate}.resample(std::span(original).subspan(7001, 30'000), kOriginalRate);
    for (float& sample : copy) sample = std::round(128 - 90 * sample);
    EXPECT_THAT(find_leak(original, copy, rate), testing::HasSubstr("resampled or requantized"))
        << rate;
    EXPECT_EQ(find_leak(original, copy, rate, SplitPart::train), "") << rate;
  }
}

TEST(LeakDetector, RejectsCopyThatWasDownsampledAndUpsampled) {
  const std::vector<float> original = make_impact_samples(0.1, 1);
  const std::vector<float> copy =
      ResamplingConfig{kOriginalRate, 6000}.resample(original, kOriginalRate);
  EXPECT_THAT(find_leak(original, copy, kOriginalRate), testing::HasSubstr("resampled"));
}

TEST(LeakDetector, RejectsCopyThatWasDecimatedWithoutFilter) {
  const std::vector<float> original = make_impact_samples(1, 1);
  std::vector<float> copy;
  for (std::size_t i = 1003; i < original.size(); i += 8) copy.push_back(original[i]);
  EXPECT_THAT(find_leak(original, copy, kOriginalRate / 8), testing::HasSubstr("shares samples"));

  copy.clear();
  for (std::size_t i = 0; i < original.size(); i += 2) copy.push_back(std::round(20 * original[i]));
  EXPECT_THAT(find_leak(original, copy, kOriginalRate / 2), testing::HasSubstr("requantized"));
}

TEST(LeakDetector, AcceptsEqualPeriodicSignalsWithIndependentNoise) {
  for (const double deviation : {0.001, 0.03, 1.0}) {
    EXPECT_EQ(find_leak(make_impact_samples(deviation, 1), make_impact_samples(deviation, 2),
                        kOriginalRate),
              "")
        << deviation;
  }
}

TEST(LeakDetector, AcceptsDifferentTonesWithEqualNoise) {
  EXPECT_EQ(find_leak(make_tone_samples(0.05, kOriginalLength, 1),
                      make_tone_samples(0.03, kOriginalLength, 1), kOriginalRate),
            "");
}

}  // namespace
}  // namespace lehr
