// The summary that `lehr run`, `resume` and `branch` print when a study ends.
#pragma once

#include "base/files.h"

namespace lehr {

/// Prints the study's status, the selected trial and the recommended next steps. If no trial is
/// eligible for selection, prints only the status and throws CommandError with the reason.
void print_run_summary(const fs::path& study_directory);

}  // namespace lehr
