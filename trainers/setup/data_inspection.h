// `lehr data inspect` as functions: per-channel statistics, class balance and window counts.
#pragma once

#include <optional>
#include <vector>

#include "trainers/readers/recording_options.h"
#include "trainers/spec/trainer_spec.h"

namespace lehr {

/// Returns an object with `recordings`, which has one record for each channel of each file, and
/// `warnings`. The sample rate and channels in `options` take precedence over a file's metadata.
/// Throws InputError if a file cannot be read.
Json inspect_files(const std::vector<fs::path>& paths, const RecordingOptions& options);

/// As inspect_files(), for the recordings that `spec` selects, and adds `classes`. With `settings`,
/// it also reports the split and each class's window count in each part.
Json inspect_dataset(const DataSpec& spec, const std::optional<TrainingSettings>& settings);

}  // namespace lehr
