// The sampled augmentation parameters of one window, shared by the CPU and CUDA implementations.
#pragma once

#include <array>

#include "base/random.h"

namespace lehr {

struct AugmentationParams {
  /// The gain is piecewise linear in frequency between this many equally spaced knots.
  static constexpr int kKnotCount = 9;

  float dilution = 0;
  float noise = 0;
  std::array<float, kKnotCount + 1> gains{};
  /// Yields 64 bits per bin, in bin order: four 16-bit values, least significant first.
  Random bin_random{0};

  /// Returns the real (`component` 0) or imaginary (`component` 1) part of an augmented FFT bin.
  constexpr float augment_bin(float value, float amplitude, float gain,
                              const std::array<std::int16_t, 4>& random_values,
                              int component) const {
    // Scales the uniform values so that the complex noise has a mean square of 1. The inverse FFT
    // sums many bins, so the time-domain noise is approximately Gaussian.
    constexpr float kScale = 1.2247449F / 32768;
    return gain * (value +
                   dilution * amplitude * (kScale * static_cast<float>(random_values[component]))) +
           noise * (kScale * static_cast<float>(random_values[2 + component]));
  }
};

}  // namespace lehr
