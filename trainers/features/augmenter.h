// Frequency-domain data augmentation of a window: spectrally shaped noise (dilution), a random
// frequency response (colouring) and white noise. Used for training and for the robustness metric.
#pragma once

#include <array>

#include "trainers/features/augmentation_params.h"
#include "trainers/features/real_fft.h"
#include "trainers/signals/windows.h"
#include "trainers/spec/settings.h"

namespace lehr {

/// Returns a generator that depends only on the window's recording, split part, start and channel.
Random make_augmentation_random(const Window& window, int channel);

/// Samples the strength of each augmentation uniformly, up to the maximum in `config`.
AugmentationParams sample_augmentation_params(const AugmentationConfig& config, int fft_size,
                                              Random random);

class Augmenter {
 public:
  Augmenter(const AugmentationConfig& config, int window_length)
      : config_(config), fft_(window_length), output_(window_length) {}

  /// Returns the augmented samples, rescaled to the input's mean and variance. The result is valid
  /// until the next call.
  std::span<const float> augment_window(std::span<const float> samples, Random random);

 private:
  using RandomBinValues = std::array<std::int16_t, 4>;

  AugmentationConfig config_;
  RealFft fft_;
  std::vector<float> output_;
  std::vector<RandomBinValues> random_values_ =
      std::vector<RandomBinValues>(fft_.get_size() / 2 + 1);  // One per FFT bin.
  std::vector<float> amplitudes_ = std::vector<float>(random_values_.size());
};

}  // namespace lehr
