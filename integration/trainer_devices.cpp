#include "integration/trainer_devices.h"

#include <fmt/format.h>

#include <boost/asio/io_context.hpp>

#include "integration/installation.h"
#include "studies/backend/trial_environment.h"
#include "studies/process/cgroup_limits.h"
#include "studies/process/child_process.h"

namespace lehr {
namespace {

/// Runs the probe in lehr-train-gpu: only that executable links CUDA, and a driver crash must not
/// terminate this process.
DeviceChoice probe_local_devices(const Workload& workload, Device device) {
  const StringList arguments{get_trainer_path(true).string(), "--choose-devices",
                             device == Device::cuda ? "cuda" : "auto", dump_json(workload)};
  std::optional<DeviceChoice> choice;
  std::string stderr_text;
  std::string exit_description;
  ProcessReaper reaper;
  boost::asio::io_context io;
  const ChildProcess child(
      {&io, &reaper}, {arguments, fs::current_path()},
      {.on_stdout_line =
           [&](std::string_view line) {
             if (line.starts_with('{')) choice = Json::parse(line).get<DeviceChoice>();
           },
       .on_stderr = [&](std::string_view text) { stderr_text += text; },
       .on_exit =
           [&](const ExitStatus& status) { exit_description = status.format_description(); }});
  io.run();
  return choice.value_or(DeviceChoice{
      {}, std::string(trim(fmt::format("lehr-train-gpu {} {}", exit_description, stderr_text)))});
}

/// Each worker receives its index on its host, and reduces it modulo the host's GPU count.
DeviceChoice assign_remote_devices(const Study& study, TrainerBackendConfig& config,
                                   Workload workload, Device device) {
  const int host_count = std::max(1, static_cast<int>(study.program.launcher.hosts.size()));
  // Slurm allocates separate GPUs to each worker, numbered from 0.
  const bool has_dedicated_gpus = study.program.launcher.has_gpus;
  DeviceChoice choice{{}, "the GPUs of each worker's host"};
  for (int worker_index = 0; worker_index < study.worker_count; ++worker_index)
    choice.worker_gpus.push_back(has_dedicated_gpus ? 0 : worker_index / host_count);
  if (device == Device::automatic) {
    workload.trial_count = (workload.trial_count + study.worker_count - 1) / study.worker_count;
    config.setup["workload"] = workload;
    choice.description += " if they are faster, otherwise its CPU";
  }
  return choice;
}

DeviceChoice choose_study_devices(const Study& study, TrainerBackendConfig& config, Device device,
                                  bool has_worker_count,
                                  const std::function<Workload()>& get_workload) {
  const LauncherConfig& launcher = study.program.launcher;
  if (device == Device::cpu) return {};
  if (!fs::exists(get_trainer_path(true)))
    return {{}, device == Device::cuda ? "lehr was built without CUDA" : ""};
  Workload workload = get_workload();
  if (device == Device::automatic) {
    if (workload.settings.is_null() ||
        (launcher.kind == LauncherConfig::Kind::slurm && !launcher.has_gpus))
      return {};
    // A choice based on timing can differ between runs, and the devices round differently.
    if (study.is_reproducible) return {{}, "a reproducible study uses GPUs only with device: cuda"};
  }
  if (!launcher.is_local()) return assign_remote_devices(study, config, workload, device);
  workload.core_count = count_cores();
  workload.worker_count = has_worker_count ? study.worker_count : 0;
  return probe_local_devices(workload, device);
}

/// Returns the default number of CPU workers: one per core, if they fit the cgroup's memory quota.
int count_default_workers(const std::function<Workload()>& get_workload, double data_bytes) {
  // The executable, its buffers, and a share of the runner.
  constexpr double kProcessBytes = 64 << 20;
  const CgroupLimits limits = read_cgroup_limits();
  if (!limits.memory_bytes) return count_cores();
  return limits.limit_worker_count(count_cores(),
                                   kProcessBytes + data_bytes + get_workload().trial_bytes);
}

}  // namespace

std::string assign_devices(Study& study, TrainerBackendConfig& config, Device device,
                           bool has_worker_count, const std::function<Workload()>& get_workload,
                           double data_bytes) {
  const auto [gpus, description] =
      choose_study_devices(study, config, device, has_worker_count, get_workload);
  if (gpus.empty() && device == Device::cuda)
    throw FieldError("trainer.device", "is cuda, but no GPU can be used: " + description);
  const fs::path executable = get_trainer_path(!gpus.empty());
  if (!fs::exists(executable)) {
    throw FieldError("trainer", fmt::format("the executable {} is missing; reinstall lehr",
                                            executable.string()));
  }
  study.program.arguments = {executable.string()};
  config.worker_gpus = gpus;
  if (study.program.launcher.is_local() && !has_worker_count) {
    study.worker_count = gpus.empty() ? count_default_workers(get_workload, data_bytes)
                                      : static_cast<int>(gpus.size());
    study.definition["workers"] = study.worker_count;
  }
  if (!gpus.empty()) return description;
  return description.empty() ? "CPU" : fmt::format("CPU ({})", description);
}

}  // namespace lehr
