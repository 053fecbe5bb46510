#include "trainers/gpu/self_check.h"

#include <fmt/format.h>

#include <cmath>

#include "trainers/gpu/distance.h"
#include "trainers/gpu/synthetic_problem.h"

namespace lehr {
namespace {

// Rounding alone gives relative errors near 1e-5. But it can flip a ReLU or a pooling maximum,
// which changes a gradient by a few percent on one batch, so a mismatch must repeat.
constexpr double kTolerance = 1e-2;
constexpr int kAttemptCount = 3;
// An array whose exact update is zero is compared with this fraction of the largest update.
constexpr double kNoiseFloor = 1e-3;
// A learning rate so large that the rounding of the weights is negligible relative to their update.
constexpr double kCheckLearningRate = 1 << 16;

struct StepResult {
  std::vector<float> scores;
  double loss = 0;
  Weights weights;
};

StepResult run_step(Network& network, const TrainingTask& task, double learning_rate) {
  return {network.compute_scores(task.examples), train_in_order(network, task, learning_rate),
          network.get_weights()};
}

/// Describes the first mismatch. Returns an empty string if the results agree.
std::string find_mismatch(const StepResult& actual, const StepResult& expected,
                          const Weights& initial) {
  std::string mismatch;
  const auto compare = [&](std::string_view name, double error, double scale) {
    if (mismatch.empty() && !(error <= kTolerance * scale))
      mismatch = fmt::format("{} has a relative error of {:.2g}", name, error / scale);
  };
  compare("the score", compute_distance(actual.scores, expected.scores),
          compute_norm(expected.scores));
  compare("the loss", std::abs(actual.loss - expected.loss), expected.loss);
  std::map<std::string, double> update_norms;
  double largest_norm = 0;
  for (const auto& [name, array] : expected.weights) {
    update_norms[name] = compute_distance(array.values, initial.at(name).values);
    if (is_trainable(name)) largest_norm = std::max(largest_norm, update_norms[name]);
  }
  for (const auto& [name, array] : expected.weights) {
    compare("the update of " + name, compute_distance(actual.weights.at(name).values, array.values),
            update_norms[name] + (is_trainable(name) ? kNoiseFloor * largest_norm : kNoiseFloor));
  }
  return mismatch;
}

void compare_with_cpu(Gpu& gpu, const std::function<TrainingTask(int seed)>& make_task,
                      const Weights& weights, double learning_rate) {
  std::string mismatch;
  for (int attempt = 0; attempt < kAttemptCount; ++attempt) {
    const TrainingTask task = make_task(attempt);
    const StepResult actual =
        run_step(*gpu.make_network(task, weights, Precision::float32), task, learning_rate);
    mismatch = find_mismatch(
        actual, run_step(*make_fused_network(task, weights), task, learning_rate), weights);
    if (mismatch.empty()) return;
  }
  throw GpuError(fmt::format("{} disagrees with the CPU kernels: {}, and the tolerance is {}",
                             gpu.get_status().name, mismatch, kTolerance));
}

/// Serializes every size that determines the kernel tasks of a step.
std::string describe_shape(const TrainingTask& task, const Weights& weights) {
  const Architecture& architecture = task.architecture;
  const Shape input = architecture.input;
  Json shape{task.batch_size, input.height, input.width, input.channels};
  for (const auto& [name, array] : weights) shape.push_back({name, array.shape});
  if (const auto* first = std::get_if<Convolution>(architecture.layers.data()))
    shape.push_back(first->stride.width);
  if (const Capsules* capsules = architecture.find_capsule_layer())
    shape.push_back(capsules->routing_iterations);
  return dump_json(shape);
}

}  // namespace

void check_network(Gpu& gpu, const Architecture& architecture, int batch_size,
                   const Weights& weights) {
  const SolverConfig solver{.kind = SolverConfig::Kind::sgd, .momentum = 0};
  compare_with_cpu(
      gpu,
      [&](int seed) {
        return make_synthetic_task(architecture, solver, batch_size, batch_size, seed);
      },
      weights, kCheckLearningRate);
}

void check_adam(Gpu& gpu) {
  constexpr int kBatchSize = 8;
  const Architecture architecture{
      .input = {1, 16, 1}, .class_count = 3, .layers = {Dense{"output", 16, 3}}};
  compare_with_cpu(
      gpu,
      [&](int seed) {
        return make_synthetic_task(architecture, {.weight_decay = 0.1}, kBatchSize, 3 * kBatchSize,
                                   seed);
      },
      initialize_weights(architecture, 0), 1e-2);
}

void SelfCheck::check_once(Gpu& gpu, const TrainingTask& task, const Weights& weights) {
  const std::string shape = describe_shape(task, weights);
  std::unique_lock lock(mutex_);
  if (checked_shapes_.contains(shape)) return;
  const bool is_first_check = checked_shapes_.empty();
  lock.unlock();
  if (is_first_check) check_adam(gpu);
  // Trained weights are not used, because near a minimum the gradients are mostly rounding error.
  const bool is_trained = task.examples.get_count() == 0;
  check_network(gpu, task.architecture, task.batch_size,
                is_trained ? initialize_weights(task.architecture, 0) : weights);
  lock.lock();
  checked_shapes_.insert(shape);
}

}  // namespace lehr
