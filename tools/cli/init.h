// `lehr init`: writes a recording table and a study file for a directory of recordings.
#pragma once

#include "base/files.h"
#include "trainers/readers/recording_options.h"

namespace lehr {

/// Writes whichever of recordings.csv and study.yaml does not exist in `directory`, and prints what
/// was inferred and what is missing. Throws InputError if both exist or there are no recordings.
void execute_init(const fs::path& directory, const RecordingOptions& options);

}  // namespace lehr
