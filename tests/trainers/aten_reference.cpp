// LibTorch on the CPU as the reference.
#include "tests/trainers/reference_network.h"
#include "trainers/libtorch/aten_network.h"

namespace lehr {

std::unique_ptr<Network> make_reference_network(const TrainingTask& task, const Weights& weights) {
  static AtenDevice device("cpu");
  return device.make_network(task, weights);
}

}  // namespace lehr
