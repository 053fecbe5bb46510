// Generates a study file for one fixed parameter set, for `lehr best --format yaml`.
#pragma once

#include <string>

#include "base/files.h"
#include "base/json.h"

namespace lehr {

/// Returns the YAML text of a study that runs `params` once. `definition` and `working_directory`
/// are those of the study that `params` come from.
std::string make_fixed_study(const Json& definition, const fs::path& working_directory,
                             const Json& params);

}  // namespace lehr
