// Locates the files that are installed with `lehr`, and describes the build.
#pragma once

#include "base/files.h"

namespace lehr {

/// Returns the directory of the running executable, which also contains the trainer executables.
fs::path get_executable_directory();

/// Returns the path of lehr-train-gpu if `uses_gpu`, else of lehr-train. It may not exist.
fs::path get_trainer_path(bool uses_gpu);

/// Returns the CA certificate file of a self-contained installation, or an empty path. The bundled
/// libcurl needs it, because its default path is that of the build machine.
fs::path find_ca_bundle();

/// Returns the text of `lehr --version`.
std::string format_build_info();

}  // namespace lehr
