// `lehr compare`: prints several studies side by side.
#pragma once

#include "tools/cli/output.h"

namespace lehr {

/// Prints each study's result, and its best value after equal trial counts and running times.
void execute_compare(const StringList& study_directories, OutputFormat format);

}  // namespace lehr
