// The pickled objective function that `lehr.tune` stores in a study directory, from which the
// commands run the trials of a Python study.
#pragma once

#include "studies/config/study.h"

namespace lehr {

/// Throws InputError if `study` is a Python study and `study_directory` lacks its objective. The
/// message says why `lehr.tune` did not store it.
void check_stored_objective(const Study& study, const fs::path& study_directory);

/// Copies the objective of a Python study into the directory of a branch. Does nothing for other
/// studies. Requires that check_stored_objective() accepts `parent_directory`.
void copy_stored_objective(const Study& study, const fs::path& parent_directory,
                           const fs::path& branch_directory);

}  // namespace lehr
