// Streaming statistics of one channel (RMS and peak), with detection of clipping, dropouts and
// constant signals.
#pragma once

#include <limits>
#include <span>

#include "base/text.h"

namespace lehr {

class ChannelStatistics {
 public:
  /// Accumulates the channel's next samples.
  void add_samples(std::span<const float> samples);

  std::size_t get_sample_count() const { return sample_count_; }
  /// Returns the RMS after subtracting the mean.
  double get_rms() const;
  /// Returns the largest absolute value.
  double get_peak() const { return std::max(positive_peak_.value, negative_peak_.value); }
  /// Whether all samples are equal, or there are none.
  bool is_constant() const {
    return sample_count_ == 0 || positive_peak_.value == -negative_peak_.value;
  }

  /// Returns the detected problems as messages without a subject ("appears clipped: ..."); the
  /// caller prepends the channel name.
  StringList get_warnings() const;

 private:
  /// The running maximum, its number of occurrences and the one-based number of its first sample.
  struct PeakTracker {
    float value = std::numeric_limits<float>::lowest();
    std::size_t count = 0;
    std::size_t first_sample_number = 0;

    void add_sample(float sample, std::size_t sample_number);
  };

  void add_sample(float sample);

  std::size_t sample_count_ = 0;
  float offset_ = 0;  // The first sample; subtracted from the sums to avoid cancellation.
  double sum_ = 0;
  double sum_of_squares_ = 0;
  PeakTracker positive_peak_;
  PeakTracker negative_peak_;  // Tracks the negated samples.
  float previous_sample_ = 0;
  std::size_t run_length_ = 0;  // The number of consecutive equal samples so far.
  std::size_t longest_run_length_ = 0;
  std::size_t longest_run_end_ = 0;
};

}  // namespace lehr
