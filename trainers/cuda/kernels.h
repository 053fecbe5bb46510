// The entry point of the device code, for cudaLaunchKernel.
#pragma once

#include "trainers/cuda/tasks.h"

namespace lehr::cuda {

/// Its arguments are the schedule's `const PackedTask*` and a Phase, for each of whose blocks the
/// grid has one.
const void* get_phase_kernel();

}  // namespace lehr::cuda
