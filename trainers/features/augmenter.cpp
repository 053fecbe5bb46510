#include "trainers/features/augmenter.h"

#include <bit>
#include <utility>

#include "trainers/features/standardization.h"
#include "trainers/kernels/signal.h"

namespace lehr {

Random make_augmentation_random(const Window& window, int channel) {
  const Segment& segment = *window.segment;
  const std::uint64_t seed =
      Random(segment.recording_index, RandomStream::augmentation, channel).next_uint64();
  return Random(seed + static_cast<int>(segment.range.part), RandomStream::augmentation,
                window.start);
}

AugmentationParams sample_augmentation_params(const AugmentationConfig& config, int fft_size,
                                              Random random) {
  AugmentationParams params{
      static_cast<float>(config.dilution * random.sample_uniform()),
      static_cast<float>(config.noise * random.sample_uniform() * std::sqrt(fft_size))};
  for (float& gain : params.gains)
    gain = static_cast<float>(std::pow(10, config.colouring * random.sample_uniform(-1, 1) / 20));
  params.bin_random = random;
  return params;
}

std::span<const float> Augmenter::augment_window(std::span<const float> samples, Random random) {
  const Scale input_scale = fit_scale(samples);
  if (input_scale.factor == 0) return samples;
  scale_samples(samples, input_scale.mean, input_scale.factor, output_.data());
  const std::span<Complex> bins = fft_.compute_forward(output_);

  constexpr int kGainKnots = AugmentationParams::kKnotCount;
  const AugmentationParams params = sample_augmentation_params(config_, fft_.get_size(), random);
  const auto& gains = params.gains;
  random = params.bin_random;
  const float knots_per_bin = (kGainKnots - 1.0F) / static_cast<float>(bins.size() - 1);
  for (RandomBinValues& values : random_values_)
    values = std::bit_cast<RandomBinValues>(random.next_uint64());
  compute_magnitudes(bins, amplitudes_.data());
  // Iterate over the intervals between knots, so that the inner loop is vectorized.
  const int bin_count = static_cast<int>(bins.size());
  for (int knot = 0, first = 0; knot + 1 < kGainKnots; ++knot) {
    const int last = (knot + 1) * (bin_count - 1) / (kGainKnots - 1) + 1;
    const float slope = (gains[knot + 1] - gains[knot]) * knots_per_bin;
    const float intercept =
        gains[knot] - (gains[knot + 1] - gains[knot]) * static_cast<float>(knot);
    for (int i = std::exchange(first, last); i < last; ++i) {
      const float gain = intercept + slope * static_cast<float>(i);
      bins[i] = {params.augment_bin(bins[i].real(), amplitudes_[i], gain, random_values_[i], 0),
                 params.augment_bin(bins[i].imag(), amplitudes_[i], gain, random_values_[i], 1)};
    }
  }

  const std::span<const float> augmented = fft_.compute_inverse().first(samples.size());
  const Scale output_scale = fit_scale(augmented);
  scale_samples(augmented, output_scale.mean, output_scale.factor / input_scale.factor,
                output_.data());
  for (float& sample : output_) sample += input_scale.mean;
  return output_;
}

}  // namespace lehr
