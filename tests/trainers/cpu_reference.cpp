// The CPU kernels as the reference, for machines without LibTorch. kernels_test.cpp checks them.
#include "tests/trainers/reference_network.h"

namespace lehr {

std::unique_ptr<Network> make_reference_network(const TrainingTask& task, const Weights& weights) {
  return make_fused_network(task, weights);
}

}  // namespace lehr
