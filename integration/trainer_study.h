// Configures a study and its TrainerBackend for the built-in trainer, which studies/ does not link.
#pragma once

#include "integration/study_loader.h"

namespace lehr {

/// Parses a study that has a `trainer` section. Scans every recording, fills in the default search
/// space and worker count, assigns devices, and adds a validator that rejects points whose layer
/// shapes are invalid for the data. Throws InputError.
LoadedStudy load_trainer_study(Json tree, const fs::path& working_directory);

}  // namespace lehr
