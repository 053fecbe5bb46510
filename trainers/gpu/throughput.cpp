#include "trainers/gpu/throughput.h"

#include <chrono>
#include <future>
#include <latch>

#include "trainers/gpu/synthetic_problem.h"

namespace lehr {
namespace {

using Clock = std::chrono::steady_clock;

double get_seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Runs `stage`, and then waits for the other threads. If it throws, all `latches` are counted
/// down, so that no thread deadlocks.
void run_stage(std::span<std::latch> latches, const std::function<void()>& stage) {
  try {
    stage();
  } catch (const std::exception&) {
    for (std::latch& latch : latches) latch.count_down();
    throw;
  }
  latches.front().arrive_and_wait();
}

}  // namespace

Throughput measure_throughput(const TimedNetwork& network, int trial_count, int steps_per_epoch,
                              double seconds, const std::function<void()>& attach_thread,
                              const NetworkFactory& make_network) {
  constexpr double kLearningRate = 1e-4;
  TrainingTask task = make_synthetic_task(network.architecture, {}, network.batch_size,
                                          steps_per_epoch * network.batch_size, 0);
  task.examples.cache_key =
      dump_json({"synthetic", network.architecture.input.get_element_count(),
                 network.architecture.class_count, network.batch_size, steps_per_epoch});
  const Weights weights = initialize_weights(network.architecture, 0);
  std::array stages{std::latch(trial_count), std::latch(trial_count), std::latch(trial_count),
                    std::latch(trial_count)};
  const auto run_trial = [&] {
    Throughput result;
    std::unique_ptr<Network> trial_network;
    run_stage(stages, attach_thread);
    run_stage(std::span(stages).subspan(1), [&] {
      const Clock::time_point start = Clock::now();
      trial_network = make_network(task, weights);
      result.setup_seconds = get_seconds_since(start);
    });
    run_stage(std::span(stages).subspan(2),
              [&] { train_in_order(*trial_network, task, kLearningRate); });
    const Clock::time_point start = Clock::now();
    int step_count = 0;
    run_stage(std::span(stages).subspan(3), [&] {
      for (; step_count == 0 || get_seconds_since(start) < seconds; step_count += steps_per_epoch)
        train_in_order(*trial_network, task, kLearningRate);
    });
    // Timed until the slowest trial ends, because the last trials run without contention.
    result.steps_per_second = step_count / get_seconds_since(start);
    return result;
  };

  std::vector<std::future<Throughput>> trials(trial_count);
  for (auto& trial : trials) trial = std::async(std::launch::async, run_trial);
  Throughput total;
  for (auto& trial : trials) {
    const Throughput result = trial.get();
    total.steps_per_second += result.steps_per_second;
    total.setup_seconds += result.setup_seconds / trial_count;
  }
  return total;
}

}  // namespace lehr
