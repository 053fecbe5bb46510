// Reads the recordings of a DataPlan: validates them before a study, and loads them for training.
#pragma once

#include <map>

#include "trainers/readers/signal_reader.h"
#include "trainers/signals/channel_statistics.h"
#include "trainers/signals/data_plan.h"

namespace lehr {

/// The lengths, statistics and checksums of a dataset. Holds no samples.
struct DatasetSummary {
  struct SegmentInfo {
    int recording_index = 0;  ///< An index into DataPlan::recordings.
    SplitPart part = SplitPart::train;
    std::size_t sample_count = 0;  ///< After resampling.
    bool is_trained_on = false;    ///< In cross-validation, also true for every fold.
  };

  DatasetInfo dataset_info;
  std::vector<SegmentInfo> segments;
  /// Indexed by [recording][channel].
  std::vector<std::vector<ChannelStatistics>> channel_statistics;
  StringList warnings;
  Checksums checksums;  ///< Keyed by the file's name in the recording table.
};

/// Reads every recording once. Throws InputError if one is missing, corrupt, constant or not
/// finite, has a different channel count than the others, or shares samples with another part of
/// the split.
DatasetSummary scan_dataset(const DataPlan& plan);

/// Throws InputError unless the SHA-256 of `path` equals `checksums[name]`.
void verify_checksum(const fs::path& path, const std::string& name, const Checksums& checksums);

/// The samples of one range of a recording, resampled to the study's sample rate.
struct Segment {
  Signal signal;
  int label = 0;
  int recording_index = 0;  ///< An index into DataPlan::recordings.
  SegmentRange range;
  Kinematics kinematics;
};

/// Loads the segments of `parts`, and opens no other file. Ranges are extracted before resampling,
/// so the filter cannot leak samples from another part. Throws InputError if a checksum does not
/// match.
std::vector<Segment> load_segments(const DataPlan& plan, const std::vector<SplitPart>& parts,
                                   const Checksums& checksums);

}  // namespace lehr
