#include "tests/trainers/network_test_case.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace lehr {
namespace {

int sample_integer(Random& random, int low, int high) {
  return low + static_cast<int>(random.sample_index(high - low + 1));
}

TrainingSettings sample_settings(Random& random) {
  TrainingSettings settings{.model = static_cast<ModelKind>(random.sample_index(4)),
                            .window = sample_integer(random, 40, 200),
                            .fusion = static_cast<Fusion>(random.sample_index(3)),
                            .level = sample_integer(random, 1, 4),
                            .first_kernel = sample_integer(random, 1, 40),
                            .first_stride = sample_integer(random, 1, 6),
                            .first_filters = sample_integer(random, 1, 20),
                            .kernels = {},
                            .filters = {},
                            .batch_norm = random.sample_bernoulli(0.5),
                            .dense = sample_integer(random, 0, 200),
                            .capsule_size = sample_integer(random, 1, 20),
                            .routing = sample_integer(random, 1, 4),
                            .decoder = {sample_integer(random, 1, 60)},
                            .reconstruction = random.sample_bernoulli(0.7) ? 0.5 : 0,
                            .hidden = {sample_integer(random, 1, 200)},
                            .batch_size = sample_integer(random, 2, 20)};
  if (settings.model != ModelKind::wpt_cnn) settings.features = {FeatureKind::raw};
  for (int depth = sample_integer(random, 1, 3); depth > 0; --depth) {
    settings.kernels.push_back(sample_integer(random, 1, 9));
    settings.filters.push_back(sample_integer(random, 2, 72));
  }
  // Batch norm can make a gradient exactly zero, and Adam would amplify its rounding error to
  // full-size steps.
  const bool is_adam = !settings.batch_norm && random.sample_bernoulli(0.7);
  settings.solver = {is_adam ? SolverConfig::Kind::adam : SolverConfig::Kind::sgd,
                     random.sample_bernoulli(0.7) ? 0.9 : 0, 1e-2};
  return settings;
}

}  // namespace

NetworkTestCase::NetworkTestCase(Random& random) {
  while (architecture.layers.empty()) {
    settings = sample_settings(random);
    try {
      architecture =
          make_architecture(settings, sample_integer(random, 1, 3), sample_integer(random, 2, 7));
    } catch (const InputError&) {
      continue;  // The layers do not fit the input.
    }
  }
  randomize_values(random);
}

NetworkTestCase::NetworkTestCase(TrainingSettings fixed_settings, int channel_count,
                                 int class_count, Random& random)
    : settings(std::move(fixed_settings)),
      architecture(make_architecture(settings, channel_count, class_count)) {
  randomize_values(random);
}

void NetworkTestCase::randomize_values(Random& random) {
  initial_weights = lehr::initialize_weights(architecture, random.next_uint64());
  for (auto& [name, array] : initial_weights) {
    // Negative gains make pooling select the minimum, and larger capsule weights make the couplings
    // non-uniform.
    for (float& value : array.values) {
      if (name.ends_with(".gain")) {
        value = static_cast<float>(random.sample_uniform(0.5, 1.5) *
                                   (random.sample_bernoulli(0.3) ? -1 : 1));
      }
      if (name == "capsules.weight") value *= 20;
    }
  }
  class_weights.resize(random.sample_bernoulli(0.5) ? architecture.class_count : 0);
  for (float& weight : class_weights) weight = static_cast<float>(random.sample_uniform(0.3, 2));
  for (int i = 0; i <= settings.batch_size; ++i) {
    labels.push_back(sample_integer(random, 0, architecture.class_count - 1));
    // The first example is constant, so that max pooling has ties.
    for (int j = 0; j < architecture.input.get_element_count(); ++j)
      inputs.push_back(i == 0 ? 0.5F : static_cast<float>(random.sample_normal()));
  }
}

TrainingTask NetworkTestCase::make_task() const {
  const Examples examples{
      .labels = labels, .gather = [this](std::span<const int> indices, float* output) {
        const std::ptrdiff_t input_size = architecture.input.get_element_count();
        for (const int index : indices)
          output = std::copy_n(&inputs[index * input_size], input_size, output);
      }};
  return {architecture, settings.solver, settings.batch_size, examples, class_weights};
}

double NetworkTestCase::train_epoch(Network& network) const {
  std::vector<int> order = make_task().examples.list_indices();
  // The constant example stays first, because batch norm needs a batch with nonzero variance.
  std::reverse(order.begin() + 1, order.end());
  const double learning_rate = settings.solver.kind == SolverConfig::Kind::adam ? 1e-4 : 1e-2;
  return network.train_epoch(order, std::array{learning_rate, learning_rate / 2});
}

NetworkTestResult NetworkTestCase::train_and_score(const NetworkFactory& make_network) const {
  const TrainingTask task = make_task();
  const auto network = make_network(task, initial_weights);
  return {train_epoch(*network), network->compute_scores(task.examples), network->get_weights()};
}

void expect_near(const NetworkTestResult& actual, const NetworkTestResult& expected,
                 const Weights& initial_weights) {
  EXPECT_NEAR(actual.loss / expected.loss, 1, 1e-4);
  EXPECT_LE(compute_distance(expected.scores, actual.scores), 1e-3 * compute_norm(expected.scores));
  for (const auto& [name, array] : expected.weights) {
    EXPECT_LE(compute_distance(array.values, actual.weights.at(name).values),
              1e-2 * compute_distance(initial_weights.at(name).values, array.values))
        << name;
  }
}

}  // namespace lehr
