// A seeded pseudorandom number generator (PRNG) and its distributions. Unlike those of <random>,
// the results do not depend on the standard library's version.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <utility>
#include <vector>

namespace lehr {

/// Selects one of the independent random sequences of a seed. The enumerator values are part of
/// the generator's key, so reordering them changes the results of every seeded study.
enum class RandomStream : std::uint8_t {
  proposal,
  acceptance,
  trial_seed,
  repeat_seed,
  weights,
  shuffle,
  augmentation
};

/// SplitMix64, keyed by a seed, a stream and an index such as a trial number.
class Random {
 public:
  constexpr explicit Random(std::uint64_t seed, RandomStream stream = RandomStream::proposal,
                            std::uint64_t index = 0)
      : state_(mix_bits(
            mix_bits(mix_bits(seed + kGoldenGamma) + static_cast<std::uint64_t>(stream)) + index)) {
  }

  std::uint64_t next_uint64() { return mix_bits(state_ += kGoldenGamma); }
  /// Returns what next_uint64() would return after `skipped_count` other calls, without advancing
  /// the generator.
  constexpr std::uint64_t peek_uint64(std::uint64_t skipped_count) const {
    return mix_bits(state_ + (skipped_count + 1) * kGoldenGamma);
  }

  /// Samples uniformly from [0, 1).
  double sample_uniform() { return static_cast<double>(next_uint64() >> 11U) * 0x1p-53; }
  double sample_uniform(double low, double high) { return low + (high - low) * sample_uniform(); }
  /// Returns true with the given probability.
  bool sample_bernoulli(double probability) { return sample_uniform() < probability; }

  /// Samples an index from [0, count). Requires count > 0.
  std::size_t sample_index(std::size_t count) { return next_uint64() % count; }

  /// Samples from the standard normal distribution with the Box-Muller transform.
  double sample_normal() {
    const double radius = std::sqrt(-2 * std::log(1 - sample_uniform()));
    return radius * std::cos(2 * std::numbers::pi * sample_uniform());
  }

  /// Permutes `items` with the Fisher-Yates shuffle.
  template <typename T>
  void shuffle(std::vector<T>& items) {
    for (std::size_t remaining = items.size(); remaining > 1; --remaining) {
      std::swap(items[remaining - 1], items[sample_index(remaining)]);
    }
  }

 private:
  static constexpr std::uint64_t kGoldenGamma = 0x9e3779b97f4a7c15;

  static constexpr std::uint64_t mix_bits(std::uint64_t x) {
    x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27U)) * 0x94d049bb133111eb;
    return x ^ (x >> 31U);
  }

  std::uint64_t state_;
};

}  // namespace lehr
