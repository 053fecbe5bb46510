// The device code, compiled for the host.
#pragma once

#include "base/random.h"
#include "trainers/cuda/scheduler.h"

namespace lehr::emulator {

/// Runs the blocks of all of the phase's tasks in random order.
void run_phase(const cuda::Schedule& schedule, const cuda::Phase& phase, Random& random);

}  // namespace lehr::emulator
