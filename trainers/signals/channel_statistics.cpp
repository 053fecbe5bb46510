#include "trainers/signals/channel_statistics.h"

#include <fmt/format.h>

#include <cmath>

#include "trainers/kernels/signal.h"

namespace lehr {
namespace {

// An intact vibration signal reaches its extreme value once or twice, and is never constant for
// long.
constexpr std::size_t kMinClippedSamples = 8;
constexpr std::size_t kMinDropoutLength = 128;
constexpr std::size_t kChunkLength = kMinDropoutLength;

}  // namespace

void ChannelStatistics::PeakTracker::add_sample(float sample, std::size_t sample_number) {
  if (sample < value) [[likely]]
    return;
  if (sample > value) *this = {sample, 0, sample_number};
  ++count;
}

void ChannelStatistics::add_samples(std::span<const float> samples) {
  if (sample_count_ == 0 && !samples.empty()) offset_ = samples[0];
  const SampleSums sums = sum_samples(samples, offset_);
  sum_ += sums.sum;
  sum_of_squares_ += sums.sum_of_squares;
  // Fast path: most chunks contain no new peak, and neither contain nor end a dropout.
  for (std::size_t first = 0; first < samples.size(); first += kChunkLength) {
    const auto chunk = samples.subspan(first, std::min(kChunkLength, samples.size() - first));
    const auto [low, high] = find_min_max(chunk);
    std::size_t skipped_count = 0;
    if (high < positive_peak_.value && -low < negative_peak_.value && low < high &&
        chunk[0] != previous_sample_) {
      // Skip to the chunk's final run of equal samples, which may continue in the next chunk.
      for (skipped_count = chunk.size() - 1; chunk[skipped_count - 1] == chunk.back();)
        --skipped_count;
      previous_sample_ = chunk[skipped_count - 1];
      sample_count_ += skipped_count;
    }
    for (const float sample : chunk.subspan(skipped_count)) add_sample(sample);
  }
}

void ChannelStatistics::add_sample(float sample) {
  positive_peak_.add_sample(sample, ++sample_count_);
  negative_peak_.add_sample(-sample, sample_count_);
  run_length_ = (sample == previous_sample_ ? run_length_ : 0) + 1;
  previous_sample_ = sample;
  if (run_length_ > longest_run_length_)
    std::tie(longest_run_length_, longest_run_end_) = std::pair(run_length_, sample_count_);
}

double ChannelStatistics::get_rms() const {
  const auto count = static_cast<double>(sample_count_);
  return std::sqrt(std::max(sum_of_squares_ - sum_ * sum_ / count, 0.0) / count);
}

StringList ChannelStatistics::get_warnings() const {
  if (is_constant())
    return {sample_count_ == 0 ? "has no samples" : "is constant: all its samples are equal"};
  StringList warnings;
  if (const bool is_positive = positive_peak_.count >= negative_peak_.count;
      std::max(positive_peak_.count, negative_peak_.count) >= kMinClippedSamples) {
    const PeakTracker& peak = is_positive ? positive_peak_ : negative_peak_;
    warnings.push_back(fmt::format("appears clipped: {} samples equal {:g}, starting at sample {}",
                                   peak.count, is_positive ? peak.value : -peak.value,
                                   peak.first_sample_number));
  }
  if (longest_run_length_ >= kMinDropoutLength) {
    warnings.push_back(fmt::format("is constant from sample {} to {}, which suggests a dropout",
                                   longest_run_end_ - longest_run_length_ + 1, longest_run_end_));
  }
  return warnings;
}

}  // namespace lehr
