// Resolves the name of an executable to its path, as a shell does.
#pragma once

#include <string>

#include "base/files.h"

namespace lehr {

/// A `name` that contains a slash is resolved against `working_directory`; any other is searched
/// for on PATH. Throws InputError if no executable file is found.
fs::path find_program(const std::string& name, const fs::path& working_directory);

}  // namespace lehr
