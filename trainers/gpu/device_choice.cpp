#include "trainers/gpu/device_choice.h"

#include <fmt/format.h>

#include <cmath>
#include <future>
#include <set>

#include "trainers/gpu/self_check.h"
#include "trainers/gpu/throughput.h"
#include "trainers/spec/gpu_slots.h"
#include "trainers/spec/resource_estimates.h"

namespace lehr {
namespace {

// Ten times the duration of GPU startup and the throughput measurement.
constexpr double kMinCpuSeconds = 15;
// In the units of estimate_window_cost(), on a fast core. On a slower core the study takes longer
// than estimated.
constexpr double kCoreCostPerSecond = 6e10;
// The GPU must also amortize the startup of its worker.
constexpr double kMinSpeedup = 1.2;
// A trial on a GPU uses a core for less than a quarter of its duration.
constexpr int kTrialsPerCore = 4;
// The confirmation runs and the refit run sequentially after the search.
constexpr double kFinalTrialCount = 2;

TimedNetwork make_timed_network(const Workload& workload) {
  const TrainingSettings settings = TrainingSettings::parse(Field(workload.settings));
  return {make_architecture(settings, workload.channel_count, workload.class_count),
          settings.batch_size};
}

/// Opens the GPUs concurrently. A GPU that fails to open is reported with no free memory. Throws if
/// all of them fail.
std::vector<GpuStatus> get_gpu_statuses() {
  std::vector<std::future<GpuStatus>> pending(count_gpus());
  for (int index = 0; auto& status : pending)
    status = std::async(std::launch::async, [i = index++] { return open_gpu(i)->get_status(); });
  std::vector<GpuStatus> statuses;
  std::size_t failure_count = 0;
  for (auto& status : pending) {
    try {
      statuses.push_back(status.get());
    } catch (const std::runtime_error&) {
      if (++failure_count == pending.size()) throw;
      statuses.emplace_back();
    }
  }
  return statuses;
}

DeviceChoice assign_workers(const Workload& workload) {
  const std::vector<GpuStatus> statuses = get_gpu_statuses();
  std::vector<double> free_bytes(statuses.size());
  std::ranges::transform(statuses, free_bytes.begin(), &GpuStatus::free_bytes);
  const auto worker_count =
      workload.worker_count > 0 ? std::optional(workload.worker_count) : std::nullopt;
  const int max_count = workload.core_count * (workload.has_only_networks ? kTrialsPerCore : 1);
  DeviceChoice choice{assign_gpus(free_bytes, workload.trial_bytes, max_count, worker_count)};
  const std::set<int> used(choice.worker_gpus.begin(), choice.worker_gpus.end());
  std::set<std::string> names;
  for (const int index : used) names.insert(statuses[index].name);
  choice.description = fmt::format("{} ({})", format_count(std::ssize(used), "GPU"),
                                   join(StringList(names.begin(), names.end())));
  return choice;
}

int count_cpu_workers(const Workload& workload) {
  return workload.worker_count > 0 ? std::min(workload.worker_count, workload.core_count)
                                   : workload.core_count;
}

}  // namespace

std::string check_duration(const Workload& workload) {
  double seconds = workload.max_seconds > 0 ? workload.max_seconds : INFINITY;
  if (workload.trial_count > 0) {
    const auto [architecture, batch_size] = make_timed_network(workload);
    const double trial_seconds = workload.steps_per_trial * batch_size *
                                 estimate_window_cost(architecture, batch_size) /
                                 kCoreCostPerSecond;
    const double round_count = std::ceil(1.0 * workload.trial_count / count_cpu_workers(workload));
    seconds = std::min(seconds, trial_seconds * (round_count + kFinalTrialCount));
  }
  if (seconds >= kMinCpuSeconds) return {};
  return "the study is too short to amortize GPU startup";
}

std::string check_throughput(const Workload& workload, Gpu& gpu, int trial_count, int gpu_count) {
  constexpr int kStepsPerEpoch = 32;
  constexpr double kMeasurementSeconds = 0.03;
  const TimedNetwork network = make_timed_network(workload);
  const Throughput cpu_throughput =
      measure_throughput(network, 1, 1, kMeasurementSeconds, [] {}, make_fused_network);
  // Most trials have a new shape, so the self-check is a part of their setup.
  const auto make_network = [&](const TrainingTask& task, const Weights& weights) {
    check_network(gpu, task.architecture, task.batch_size, weights);
    return gpu.make_network(task, weights, Precision::tf32);
  };
  const Throughput gpu_throughput = measure_throughput(
      network, trial_count, kStepsPerEpoch, kMeasurementSeconds, [&] { gpu.attach_thread(); },
      make_network);
  const auto get_trials_per_second = [&](const Throughput& measured, int concurrent_count) {
    return 1 / (measured.setup_seconds / concurrent_count +
                workload.steps_per_trial / measured.steps_per_second);
  };
  const int core_count = count_cpu_workers(workload);
  const double speedup = gpu_count * get_trials_per_second(gpu_throughput, trial_count) /
                         (core_count * get_trials_per_second(cpu_throughput, 1));
  if (speedup >= kMinSpeedup) return {};
  return fmt::format("{} was measured at {:.2g} times the throughput of {}", gpu.get_status().name,
                     speedup, format_count(core_count, "CPU core"));
}

DeviceChoice choose_devices(const Workload& workload, bool is_automatic) try {
  check_gpu_driver();
  if (!is_automatic) return assign_workers(workload);
  if (const std::string reason = check_duration(workload); !reason.empty()) return {{}, reason};
  const DeviceChoice choice = assign_workers(workload);
  const std::vector<int>& gpus = choice.worker_gpus;
  const std::string reason = check_throughput(
      workload, *open_gpu(gpus[0]), static_cast<int>(std::ranges::count(gpus, gpus[0])),
      static_cast<int>(std::set(gpus.begin(), gpus.end()).size()));
  return reason.empty() ? choice : DeviceChoice{{}, reason};
} catch (const std::runtime_error& error) {
  return {{}, error.what()};
}

}  // namespace lehr
