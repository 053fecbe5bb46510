// lehr-time-gpu: times the CUDA kernels on synthetic examples. Each line of stdin is a JSON job
// with `settings` and `classes`, and gets a line of JSON. `what` is one of:
//   steps    steps per second of `trials` concurrent trials for `seconds`, in epochs of `steps`
//   profile  the microseconds and blocks of each task of a step, repeated `steps` times alone
// A job may set `launch_mode` and the other fields of KernelOptions.
#include <chrono>
#include <iostream>

#include "trainers/cuda/network.h"
#include "trainers/gpu/synthetic_problem.h"
#include "trainers/gpu/throughput.h"

namespace lehr::cuda {
namespace {

KernelOptions parse_options(const Json& job) {
  KernelOptions options;
  if (const Field mode = Field(job)["launch_mode"]; mode.is_present())
    options.launch_mode = static_cast<LaunchMode>(mode.as_enum_index({"graph", "overlapped"}));
  options.max_tile_columns = job.value("max_tile_columns", options.max_tile_columns);
  options.depth_tiles_per_warp = job.value("depth_tiles_per_warp", options.depth_tiles_per_warp);
  options.windows_per_thread = job.value("windows_per_thread", options.windows_per_thread);
  options.is_precise = job.value("is_precise", options.is_precise);
  return options;
}

double time_task(const LabeledTask& task, int repeat_count) {
  const auto program = make_program(make_schedule({&task, 1}), LaunchMode::graph);
  const auto run = [&] {
    const auto start = std::chrono::steady_clock::now();
    program->run(repeat_count);
    synchronize();
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start);
  };
  run();
  return run().count() / repeat_count;
}

Json profile_step(const TimedNetwork& timed, int repeat_count, const KernelOptions& options) {
  DeviceExampleCache cache(0);
  const TrainingTask training_task =
      make_synthetic_task(timed.architecture, {}, timed.batch_size, timed.batch_size, 0);
  CudaNetwork network(training_task, initialize_weights(timed.architecture, 0), cache, options);
  train_in_order(network, training_task, 1e-6);
  const std::vector<LabeledTask>& tasks = network.get_training_step().tasks;
  Json rows = Json::array();
  for (const LabeledTask& task : tasks) {
    if (std::holds_alternative<AdvanceCursor>(task.task))
      continue;  // Repeated, it would overrun the schedule.
    rows.push_back({{"task", task.label},
                    {"blocks", count_blocks(task.task)},
                    {"microseconds", time_task(task, repeat_count)}});
  }
  return {{"phases", make_schedule(tasks).phases.size()}, {"tasks", rows}};
}

Json run_job(const Json& job) {
  const TrainingSettings settings = TrainingSettings::parse(Field(job.at("settings")));
  const TimedNetwork timed{make_architecture(settings, 1, job.at("classes")), settings.batch_size};
  const KernelOptions options = parse_options(job);
  if (job.at("what") == "profile") return profile_step(timed, job.at("steps"), options);
  DeviceExampleCache cache(0);
  const Throughput measured = measure_throughput(
      timed, job.at("trials"), job.at("steps"), job.at("seconds"), [] { select_device(0); },
      [&](const TrainingTask& training_task, const Weights& weights) {
        return std::make_unique<CudaNetwork>(training_task, weights, cache, options);
      });
  return {{"steps_per_second", measured.steps_per_second},
          {"setup_seconds", measured.setup_seconds}};
}

}  // namespace
}  // namespace lehr::cuda

int main() try {
  lehr::check_gpu_driver();
  lehr::count_gpus();
  lehr::cuda::select_device(0);
  for (std::string line; std::getline(std::cin, line);)
    std::cout << lehr::dump_json(lehr::cuda::run_job(lehr::Json::parse(line))) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
