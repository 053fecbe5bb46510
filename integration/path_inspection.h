// Dispatches `lehr data inspect` on the kind of path: study file, recording table or recordings.
#pragma once

#include "base/files.h"
#include "base/json.h"
#include "trainers/readers/recording_options.h"

namespace lehr {

/// Returns the result of inspect_dataset() for a study file or a recording table, and of
/// inspect_files() for a recording; only the latter uses `options`. A directory stands for its
/// study.yaml, else its recordings.csv, else the recordings under it. Throws InputError.
Json inspect_data_path(const fs::path& path, const RecordingOptions& options);

}  // namespace lehr
