#include "trainers/signals/landmark_index.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <utility>

namespace lehr {
namespace {

// Smoothing over this many samples removes the part of the energy that depends on sampling phase.
constexpr std::size_t kEnergyWindowLength = 16;
// A landmark has the highest energy within this many samples.
constexpr std::ptrdiff_t kLandmarkRadius = 96;
// A group's key consists of this many intervals between consecutive landmarks, each quantized.
constexpr unsigned kIntervalsPerGroup = 3;
constexpr std::ptrdiff_t kIntervalQuantum = 4;
// These two limits keep the cost linear when many signals have the same period.
constexpr std::size_t kMaxOccurrencesPerKey = 32;
constexpr std::size_t kMaxAlignmentCount = 4;

/// Returns the short-time energy of the band-passed signal.
std::vector<float> compute_short_time_energy(std::span<const float> samples) {
  if (samples.size() < kEnergyWindowLength + 2) return {};
  const auto [low, high] = std::ranges::minmax(samples);
  std::vector<float> power(samples.size() - 2);
  for (std::size_t i = 0; high > low && i < power.size(); ++i) {
    const float difference = (samples[i + 2] - samples[i]) / (high - low);
    power[i] = difference * difference;
  }
  std::array<float, kEnergyWindowLength> window{};
  for (std::size_t i = 0; i < window.size(); ++i) {
    const double sine = std::sin(std::numbers::pi * (static_cast<double>(i) + 0.5) / window.size());
    window[i] = static_cast<float>(sine * sine);
  }
  std::vector<float> energy(power.size() - window.size() + 1);
  for (std::size_t i = 0; i < energy.size(); ++i) {
    float sum = 0;
    for (std::size_t tap = 0; tap < window.size(); ++tap) sum += window[tap] * power[i + tap];
    energy[i] = sum;
  }
  return energy;
}

std::vector<std::ptrdiff_t> find_landmarks(std::span<const float> samples) {
  const std::vector<float> energy = compute_short_time_energy(samples);
  std::vector<std::ptrdiff_t> landmarks;
  for (std::ptrdiff_t i = kLandmarkRadius; i + kLandmarkRadius < std::ssize(energy); ++i) {
    std::ptrdiff_t distance = 1;
    while (distance <= kLandmarkRadius && energy[i] > energy[i - distance] &&
           energy[i] >= energy[i + distance])
      ++distance;
    if (distance > kLandmarkRadius) landmarks.push_back(i);
  }
  return landmarks;
}

/// Returns the key of the group that starts at `landmarks[0]`. Interval i is rounded to its second
/// nearest quantum if bit i of `alternative_mask` is set.
std::uint64_t make_group_key(std::span<const std::ptrdiff_t> landmarks, unsigned alternative_mask) {
  std::uint64_t key = 0;
  for (unsigned i = 0; i < kIntervalsPerGroup; ++i) {
    const std::ptrdiff_t interval = landmarks[i + 1] - landmarks[i];
    std::ptrdiff_t quantized = interval / kIntervalQuantum;
    if ((alternative_mask >> i & 1U) != 0)
      quantized += interval % kIntervalQuantum < kIntervalQuantum / 2 ? -1 : 1;
    key = key << 20U ^ static_cast<std::uint64_t>(quantized);
  }
  return key;
}

/// Returns, for each other signal, the median of the largest cluster of votes with similar lags.
std::map<std::size_t, SignalAlignment> tally_votes(std::vector<SignalAlignment> votes) {
  const auto get_lag = [](const SignalAlignment& vote) {
    return vote.other_position - vote.position;
  };
  std::ranges::stable_sort(votes, {}, [&](const SignalAlignment& vote) {
    return std::pair(vote.other_index, get_lag(vote));
  });
  std::map<std::size_t, SignalAlignment> alignments;
  for (std::size_t first = 0, last = 0; last < votes.size(); ++last) {
    while (votes[first].other_index != votes[last].other_index ||
           get_lag(votes[last]) - get_lag(votes[first]) > kIntervalQuantum)
      ++first;
    SignalAlignment& best = alignments[votes[last].other_index];
    if (last - first < best.vote_count) continue;
    best = votes[(first + last) / 2];
    best.vote_count = last - first + 1;
  }
  return alignments;
}

}  // namespace

std::vector<SignalAlignment> LandmarkIndex::collect_votes(
    std::span<const std::ptrdiff_t> landmarks,
    const std::function<bool(std::size_t)>& is_relevant) const {
  std::vector<SignalAlignment> votes;
  for (; landmarks.size() > kIntervalsPerGroup; landmarks = landmarks.subspan(1)) {
    for (unsigned mask = 0; mask < 1U << kIntervalsPerGroup; ++mask) {
      const auto entry = occurrences_by_key_.find(make_group_key(landmarks, mask));
      if (entry == occurrences_by_key_.end()) continue;
      for (const auto& [signal_index, position] : entry->second) {
        if (is_relevant(signal_index)) votes.push_back({signal_index, landmarks[1], position});
      }
    }
  }
  return votes;
}

std::vector<SignalAlignment> LandmarkIndex::add_signal(
    std::span<const float> samples, const std::function<bool(std::size_t)>& is_relevant) {
  const std::vector<std::ptrdiff_t> landmarks = find_landmarks(samples);
  std::vector<SignalAlignment> alignments;
  for (const auto& [other_index, alignment] : tally_votes(collect_votes(landmarks, is_relevant))) {
    // Long signals collect a few votes by chance.
    const std::size_t landmark_count = std::min(landmarks.size(), landmark_counts_[other_index]);
    if (alignment.vote_count >= std::clamp<std::size_t>(landmark_count / 32, 1, 4))
      alignments.push_back(alignment);
  }
  std::ranges::stable_sort(alignments, std::greater(), &SignalAlignment::vote_count);
  alignments.resize(std::min(alignments.size(), kMaxAlignmentCount));

  const std::size_t signal_index = landmark_counts_.size();
  landmark_counts_.push_back(landmarks.size());
  for (std::size_t i = 0; i + kIntervalsPerGroup < landmarks.size(); ++i) {
    std::vector<Occurrence>& occurrences =
        occurrences_by_key_[make_group_key(std::span(landmarks).subspan(i), 0)];
    const bool is_repeated =
        !occurrences.empty() && occurrences.back().signal_index == signal_index;
    if (!is_repeated && occurrences.size() < kMaxOccurrencesPerKey)
      occurrences.push_back({signal_index, landmarks[i + 1]});
  }
  return alignments;
}

}  // namespace lehr
