#include "trainers/gpu/synthetic_problem.h"

#include "base/random.h"

namespace lehr {

TrainingTask make_synthetic_task(const Architecture& architecture, const SolverConfig& solver,
                                 int batch_size, int example_count, std::uint64_t seed) {
  Random random(seed);
  const std::ptrdiff_t input_size = architecture.input.get_element_count();
  auto inputs = std::make_shared<std::vector<float>>(batch_size * input_size);
  for (float& value : *inputs)
    value = static_cast<float>(std::numbers::sqrt3 * random.sample_uniform(-1, 1));
  Examples examples{.labels = std::vector<int>(example_count),
                    .gather = [=](std::span<const int> indices, float* output) {
                      for (const int index : indices) {
                        output = std::copy_n(&(*inputs)[index % batch_size * input_size],
                                             input_size, output);
                      }
                    }};
  for (int& label : examples.labels)
    label = static_cast<int>(random.sample_index(architecture.class_count));
  return {architecture, solver, batch_size, std::move(examples)};
}

double train_in_order(Network& network, const TrainingTask& task, double learning_rate) {
  const int step_count = (task.examples.get_count() - 1) / task.batch_size + 1;
  return network.train_epoch(task.examples.list_indices(), std::vector(step_count, learning_rate));
}

}  // namespace lehr
