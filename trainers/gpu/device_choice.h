// Decides whether a study trains on GPUs, and with how many workers on each.
#pragma once

#include "trainers/gpu/gpu.h"
#include "trainers/spec/workload.h"

namespace lehr {

/// With `is_automatic`, GPUs are used only if they are measured to be faster than the CPU.
DeviceChoice choose_devices(const Workload& workload, bool is_automatic);

// The two checks of `device: auto`. Each returns the reason to use the CPU, or an empty string.

/// Checks that GPU startup costs at most a tenth of the study's estimated duration. It measures
/// nothing.
std::string check_duration(const Workload& workload);

/// Compares the throughput of the CPU cores with that of `gpu_count` GPUs, by timing one core and
/// `trial_count` concurrent trials on `gpu`.
std::string check_throughput(const Workload& workload, Gpu& gpu, int trial_count, int gpu_count);

}  // namespace lehr
