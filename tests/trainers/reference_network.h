// The network that the CUDA kernels are compared with. A program links one definition.
#pragma once

#include "trainers/models/network.h"

namespace lehr {

std::unique_ptr<Network> make_reference_network(const TrainingTask& task, const Weights& weights);

}  // namespace lehr
