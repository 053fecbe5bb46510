// `lehr rerun` as functions: runs a stored trial again with its seed and parameters, without
// modifying the study's database.
#pragma once

#include "studies/backend/job.h"

namespace lehr {

struct RerunPlan {
  Trial stored_trial;
  Study study;          ///< Without its launcher, so that the job runs on this machine.
  Job job;              ///< Its run directory is STUDY_DIRECTORY/reruns/TRIAL_NUMBER.
  StringList warnings;  ///< Changes to the space, the files or their location since the trial ran.
};

/// Throws InputError if the trial does not exist or the study cannot be loaded.
RerunPlan make_rerun_plan(const fs::path& study_directory, int trial_number);

/// Replaces the job's run directory and runs the job without pruning.
Outcome rerun_trial(const RerunPlan& plan);

}  // namespace lehr
