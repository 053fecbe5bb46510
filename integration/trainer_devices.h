// Device selection for the built-in trainer: the executable, the GPUs and the worker count.
#pragma once

#include <functional>

#include "studies/backend/trainer_backend.h"
#include "trainers/spec/trainer_spec.h"
#include "trainers/spec/workload.h"

namespace lehr {

/// Sets the study's executable, `config.worker_gpus` and, for a local study without
/// `has_worker_count`, the worker count. Remote workers that select their own device receive the
/// workload in `config.setup`. `data_bytes` is the memory of one worker's recordings and feature
/// cache. Returns a description of the devices for the user. Throws FieldError if the executable is
/// missing, or if `device` is cuda and no GPU is usable.
std::string assign_devices(Study& study, TrainerBackendConfig& config, Device device,
                           bool has_worker_count, const std::function<Workload()>& get_workload,
                           double data_bytes);

}  // namespace lehr
