// Sliding windows over segments, and the sets of segments that make up a fold.
#pragma once

#include "trainers/signals/dataset.h"

namespace lehr {

/// A view into a segment, so overlapping windows do not copy samples.
struct Window {
  const Segment* segment = nullptr;
  std::size_t start = 0;
};

/// Does not own the segments, which must outlive the set.
using SegmentSet = std::vector<const Segment*>;

/// Returns the segments that satisfy `predicate`, or all of them if it is empty.
inline SegmentSet filter_segments(const std::vector<Segment>& segments,
                                  const std::function<bool(const Segment&)>& predicate = {}) {
  SegmentSet set;
  for (const Segment& segment : segments) {
    if (!predicate || predicate(segment)) set.push_back(&segment);
  }
  return set;
}

struct Fold {
  SegmentSet training;
  SegmentSet validation;
};

inline std::size_t count_windows(std::size_t sample_count, std::size_t window_length,
                                 std::size_t hop) {
  return sample_count < window_length ? 0 : (sample_count - window_length) / hop + 1;
}

/// Training windows are `settings.hop` samples apart. Validation and test windows do not overlap.
inline std::size_t count_segment_windows(const DatasetSummary::SegmentInfo& segment,
                                         const TrainingSettings& settings) {
  return count_windows(segment.sample_count, settings.window,
                       segment.part == SplitPart::train ? settings.hop : settings.window);
}

inline std::size_t count_segment_windows(const DatasetSummary& summary, SplitPart part,
                                         const TrainingSettings& settings) {
  std::size_t count = 0;
  for (const DatasetSummary::SegmentInfo& segment : summary.segments)
    count += segment.part == part ? count_segment_windows(segment, settings) : 0;
  return count;
}

/// In cross-validation, this includes the windows of every fold.
inline std::size_t count_training_windows(const DatasetSummary::SegmentInfo& segment,
                                          const TrainingSettings& settings) {
  return segment.is_trained_on ? count_windows(segment.sample_count, settings.window, settings.hop)
                               : 0;
}

inline std::size_t count_training_windows(const DatasetSummary& summary,
                                          const TrainingSettings& settings) {
  std::size_t count = 0;
  for (const DatasetSummary::SegmentInfo& segment : summary.segments)
    count += count_training_windows(segment, settings);
  return count;
}

inline std::vector<Window> make_windows(const SegmentSet& set, int window_length, int hop) {
  std::vector<Window> windows;
  for (const Segment* segment : set) {
    const std::size_t count = count_windows(segment->signal[0].size(), window_length, hop);
    for (std::size_t i = 0; i < count; ++i) windows.push_back({segment, i * hop});
  }
  return windows;
}

}  // namespace lehr
