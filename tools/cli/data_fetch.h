// `lehr data fetch cwru`: downloads the public recordings that the example studies use.
#pragma once

#include "base/files.h"

namespace lehr {

/// Writes the recording tables and downloads the missing files, overwriting nothing. A failed file
/// is reported and skipped, except that ConnectionError propagates. Returns the exit code.
int execute_data_fetch(const fs::path& output_directory, const std::string& base_url);

}  // namespace lehr
