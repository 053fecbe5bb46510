// The environment variables and placeholder values of a user's program, including the assignment
// of threads and GPUs to workers.
#pragma once

#include "studies/backend/job.h"

namespace lehr {

/// Returns the number of CPUs in this process's affinity mask, limited by its cgroup's CPU quota.
int count_cores();

/// Throws FieldError if the launcher is local and `per_trial.gpus` exceeds the visible GPUs.
void check_gpu_availability(const Study& study);

/// Returns the `NAME=value` entries that both a command and a worker receive: LEHR_STUDY_DIR,
/// LEHR_WORKER, the thread limits and the GPU assignment. Excludes the study's `env` section.
StringList make_worker_environment(const Study& study, const Job& job, int worker_index);

/// Returns the values of the built-in placeholders and of all parameters; null for an inactive one.
Json make_placeholder_values(const Study& study, const Job& job);

/// Returns `result.file` with its placeholders expanded, or std::nullopt if it is not configured.
std::optional<fs::path> get_result_path(const Study& study, const Job& job);

}  // namespace lehr
