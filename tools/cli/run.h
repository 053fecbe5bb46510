// The commands that load a study: `lehr check`, `run`, `resume` and `branch`. Those that run it
// return kExitSuccess or kExitInterrupted, and throw on failure.
#pragma once

#include "integration/study_loader.h"

namespace lehr {

void execute_check(const fs::path& study_file, const StudyOverrides& overrides);

/// An empty `output_directory` selects runs/NAME.
int execute_run(const fs::path& study_file, const fs::path& output_directory,
                const StudyOverrides& overrides);

int execute_resume(const fs::path& study_directory, const StudyOverrides& overrides);

/// Runs a new study that is warm-started from the one in `parent_directory`. An empty `study_file`
/// selects the stored definition, with the current program and data files. An empty
/// `output_directory` selects the first unused PARENT_DIRECTORY-N, from N = 2.
int execute_branch(const fs::path& parent_directory, const fs::path& study_file,
                   fs::path output_directory, StudyOverrides overrides);

}  // namespace lehr
