// `lehr rerun`: runs one stored trial again and prints both results.
#pragma once

#include "tools/cli/output.h"

namespace lehr {

/// Returns the exit code, which is kExitSuccess only if the rerun completes.
int execute_rerun(const fs::path& study_directory, int trial_number, OutputFormat format);

}  // namespace lehr
