// Random examples for checking or timing a device.
#pragma once

#include "trainers/models/network.h"

namespace lehr {

/// Inputs are uniform with variance 1, and labels are uniform. `example_count` examples repeat one
/// batch of inputs.
TrainingTask make_synthetic_task(const Architecture& architecture, const SolverConfig& solver,
                                 int batch_size, int example_count, std::uint64_t seed);

/// One epoch in the stored order, at a constant learning rate. Returns the mean loss.
double train_in_order(Network& network, const TrainingTask& task, double learning_rate);

}  // namespace lehr
