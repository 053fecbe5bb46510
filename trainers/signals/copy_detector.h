// CopyDetector: finds signals that share their noise, which only copies of one recording do. Unlike
// a comparison of samples, it tolerates resampling and requantization.
#pragma once

#include <optional>

#include "trainers/signals/landmark_index.h"

namespace lehr {

/// All signals must have the same sample rate. The detector keeps them in memory.
class CopyDetector {
 public:
  /// Returns an alignment with an earlier signal whose index satisfies `is_relevant` and of which
  /// `samples` contains a copy, if there is one. The overlap must span about 2,000 samples.
  std::optional<SignalAlignment> add_signal(std::vector<float> samples,
                                            const std::function<bool(std::size_t)>& is_relevant);

 private:
  /// Returns the recent signal whose start is most similar to that of `samples`, if any is. This
  /// finds an uncropped copy that is too short or too aliased to have the same landmarks.
  std::optional<SignalAlignment> find_similar_start(
      std::span<const float> samples, const std::function<bool(std::size_t)>& is_relevant) const;

  LandmarkIndex index_;
  std::vector<std::vector<float>> signals_;
};

}  // namespace lehr
