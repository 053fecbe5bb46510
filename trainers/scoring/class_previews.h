// Per-class durations, sample waveforms and model inputs, for the report.
#pragma once

#include "trainers/model_file.h"

namespace lehr {

/// Returns one object per class with its `label` and its `seconds` of data in each split part. The
/// first 16 classes also get the first channel of one window from `training_set`: the start of its
/// `waveform`, its `rate`, the names of the `features`, and the rows of the model's `input`.
Json make_class_previews(const TrainedModel& model, const SegmentSet& training_set,
                         const SegmentSet& test_set, FeatureCache& cache);

}  // namespace lehr
