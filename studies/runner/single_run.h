// Runs a single job outside a study's event loop, as `lehr rerun` does.
#pragma once

#include "studies/backend/job.h"

namespace lehr {

/// Runs `job` on worker 0 and blocks until it ends. Enforces `per_trial.time` and
/// `per_trial.memory`, but does not prune, retry or store the run. The study's launcher must be
/// local. Throws std::runtime_error if the program cannot be started.
Outcome run_single_job(const Study& study, const Job& job);

}  // namespace lehr
