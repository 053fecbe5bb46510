// Assigns the recordings to the training, validation and test parts of a split. Uses only the
// recording table, and opens no recording.
#pragma once

#include "trainers/signals/kinematics.h"
#include "trainers/signals/resample.h"
#include "trainers/spec/trainer_spec.h"

namespace lehr {

/// A contiguous range of a recording, and the split part that it belongs to.
struct SegmentRange {
  SplitPart part = SplitPart::train;
  double begin_fraction = 0;  ///< Both are fractions of the recording's length.
  double end_fraction = 1;
  int fold = 0;  ///< The fold index, within the validation part.

  /// Returns the half-open range of sample indices in a recording of `sample_count` samples.
  std::pair<std::size_t, std::size_t> get_sample_range(std::size_t sample_count) const;
  /// Whether both ranges belong to the same split part and the same fold.
  bool is_same_partition(const SegmentRange& other) const {
    return part == other.part && fold == other.fold;
  }
};

struct PlannedRecording {
  Recording recording;
  int label = 0;  ///< An index into DataPlan::class_names.
  std::vector<SegmentRange> ranges;
  Kinematics kinematics;
};

struct DataPlan {
  std::string label_column;
  StringList class_names;        ///< In order of first appearance.
  std::vector<bool> is_healthy;  ///< One flag per class.
  int fold_count = 1;
  ResamplingConfig resampling;
  std::vector<PlannedRecording> recordings;  ///< Only the recordings that the split uses.
  /// Without the fields that require reading the files; see scan_dataset().
  DatasetInfo dataset_info;
};

/// Throws InputError if the table is invalid, or if the split refers to an unknown column or value,
/// assigns a value to two parts, or leaves a part without some class.
DataPlan make_data_plan(const DataSpec& spec);

}  // namespace lehr
