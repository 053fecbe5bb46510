// Reads those results of a stored study that need trainers/: its model and its split.
#pragma once

#include "studies/store/study_reader.h"

namespace lehr {

/// Returns make_best_record(), with a description of the data split in `split` if the model has
/// been tested.
Json make_best_summary(StudyReader& reader);

/// Returns the model file of `path` if that is a study directory, and otherwise `path` itself.
/// Throws InputError for a directory without a model.
fs::path resolve_model_path(const fs::path& path);

}  // namespace lehr
