// Detects data leakage: the same samples in two parts or folds of a split.
#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <set>

#include "trainers/readers/signal_reader.h"
#include "trainers/signals/copy_detector.h"
#include "trainers/signals/data_plan.h"

namespace lehr {

/// Stores pointers to the recordings, which must outlive the detector.
class LeakDetector {
 public:
  explicit LeakDetector(const DataPlan& plan);

  /// Throws InputError if a recording in another part or fold comes from the same file, shares a
  /// few hundred consecutive samples with this one at any gain and offset, or shares a few thousand
  /// after resampling or requantization. `planned` must be a recording of the plan.
  void add_recording(const PlannedRecording& planned, const std::string& file_checksum,
                     const Signal& signal);

 private:
  /// A range of one channel of a recording.
  struct SegmentSource {
    const PlannedRecording* recording = nullptr;
    const SegmentRange* range = nullptr;

    bool can_leak_into(const SegmentSource& other) const {
      return recording != other.recording && !range->is_same_partition(*other.range);
    }
  };

  /// A few samples, normalized to the local range, at a content-defined position.
  struct SampleFingerprint {
    std::array<float, 6> normalized_samples{};
    SegmentSource source;
  };

  /// The signals, resampled to a common rate.
  struct AnalysisBand {
    double sample_rate = 0;
    CopyDetector detector;
  };

  void add_segment(const SegmentSource& source, const std::vector<float>& channel);
  /// `samples[i]` is sample `first_index + i * stride` of the recording.
  void add_fingerprints(const SegmentSource& source, std::span<const float> samples,
                        std::size_t first_index, std::size_t stride);
  void add_to_bands(const SegmentSource& source, std::span<const float> samples,
                    std::size_t first_index);

  std::set<double> sample_rates_;
  std::vector<AnalysisBand> bands_;
  std::vector<SegmentSource> sources_;  // Indexed like the signals of each band.
  std::map<std::string, const PlannedRecording*> first_recording_by_key_;
  // Keyed by slope pattern. Fingerprints with the same pattern occupy the following keys.
  boost::unordered_flat_map<std::uint64_t, SampleFingerprint> fingerprints_;
};

}  // namespace lehr
