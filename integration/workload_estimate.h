// Estimates a study's network training workload from a sample of its search space.
#pragma once

#include "studies/config/study.h"
#include "trainers/signals/dataset.h"
#include "trainers/spec/trainer_spec.h"
#include "trainers/spec/workload.h"

namespace lehr {

/// The result's `settings` are those of the sampled network with the median cost per step, or null
/// if no sampled point is a valid network. `core_count` and `worker_count` keep their defaults.
Workload estimate_workload(const Study& study, const TrainerSpec& spec,
                           const DatasetSummary& summary, int fold_count);

}  // namespace lehr
