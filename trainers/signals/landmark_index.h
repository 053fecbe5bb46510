// LandmarkIndex: finds signals that may overlap, and their alignment, by the spacing of their
// energy peaks. The spacing is invariant to gain, offset, polarity and fractional delay.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace lehr {

/// Sample `position` of one signal corresponds approximately to `other_position` of another.
struct SignalAlignment {
  std::size_t other_index = 0;  ///< Signals are numbered in the order of add_signal().
  std::ptrdiff_t position = 0;
  std::ptrdiff_t other_position = 0;
  std::size_t vote_count = 0;  ///< The number of matching landmark groups.
};

/// All signals must have the same sample rate.
class LandmarkIndex {
 public:
  /// Indexes `samples`, and returns its few best alignments with earlier signals whose index
  /// satisfies `is_relevant`. They include false positives. Takes time proportional to the length.
  std::vector<SignalAlignment> add_signal(std::span<const float> samples,
                                          const std::function<bool(std::size_t)>& is_relevant);

 private:
  struct Occurrence {
    std::size_t signal_index = 0;
    std::ptrdiff_t position = 0;
  };

  /// Returns one alignment for each indexed group that matches a group of `landmarks`.
  std::vector<SignalAlignment> collect_votes(
      std::span<const std::ptrdiff_t> landmarks,
      const std::function<bool(std::size_t)>& is_relevant) const;

  boost::unordered_flat_map<std::uint64_t, std::vector<Occurrence>> occurrences_by_key_;
  std::vector<std::size_t> landmark_counts_;  // Indexed by signal.
};

}  // namespace lehr
