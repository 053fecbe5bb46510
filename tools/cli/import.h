// The `import` command.
#pragma once

#include <string>

namespace lehr {

/// Replaces this process with the Python importer, since only Optuna's API can read its storages.
/// The interpreter is $LEHR_PYTHON, or else python3. An empty `study_name` selects the only study
/// in `storage`, and an empty `output_directory` means runs/NAME. Throws InputError if the
/// interpreter is not found.
[[noreturn]] void execute_import(const std::string& storage, const std::string& study_name,
                                 const std::string& output_directory);

}  // namespace lehr
