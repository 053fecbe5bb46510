#include "studies/backend/trial_environment.h"

#include <fmt/format.h>
#include <sched.h>

#include <cstdlib>

#include "studies/config/placeholders.h"
#include "studies/process/cgroup_limits.h"

namespace lehr {
namespace {

int count_affinity_cores() {
  cpu_set_t affinity;
  return sched_getaffinity(0, sizeof(affinity), &affinity) == 0 ? CPU_COUNT(&affinity) : 1;
}

/// Returns device identifiers in the format of CUDA_VISIBLE_DEVICES.
StringList list_visible_gpus() {
  if (const char* variable = std::getenv("CUDA_VISIBLE_DEVICES")) {
    StringList gpus = split(variable, ',');
    std::erase_if(gpus, [](const std::string& gpu) { return trim(gpu).empty() || gpu == "-1"; });
    return gpus;
  }
  StringList gpus;
  std::error_code ignored;
  for (const fs::directory_entry& device : fs::directory_iterator("/dev", ignored)) {
    const std::string name = device.path().filename();
    if (name.starts_with("nvidia") && parse_number(name.substr(6)))
      gpus.push_back(std::to_string(gpus.size()));
  }
  return gpus;
}

/// Returns std::nullopt to leave the choice to the program or its launcher.
std::optional<StringList> assign_gpus(const Study& study, int worker_index) {
  static const StringList visible_gpus = list_visible_gpus();
  const LauncherConfig& launcher = study.program.launcher;
  const std::optional<int> requested_count = study.program.per_trial.gpu_count;
  if (!requested_count && (!launcher.is_local() || study.worker_count == 1 || visible_gpus.empty()))
    return std::nullopt;
  const std::size_t gpus_per_worker = requested_count.value_or(
      std::max(1, static_cast<int>(visible_gpus.size()) / study.worker_count));
  const std::size_t index_on_host = worker_index / std::max<std::size_t>(1, launcher.hosts.size());
  const std::size_t first_gpu = index_on_host * gpus_per_worker;
  StringList gpus;
  for (std::size_t i = first_gpu; i < first_gpu + gpus_per_worker; ++i)
    gpus.push_back(launcher.is_local() ? visible_gpus[i % visible_gpus.size()] : std::to_string(i));
  return gpus;
}

int get_thread_count(const Study& study) {
  const ProgramConfig& program = study.program;
  const int cores_per_worker =
      program.launcher.is_local() ? std::max(1, count_cores() / study.worker_count) : 1;
  return program.per_trial.thread_count.value_or(
      program.launcher.cpu_count.value_or(cores_per_worker));
}

/// Without these variables, the numerical libraries of each worker start one thread per core.
void add_thread_limits(const Study& study, StringList& environment) {
  const ProgramConfig& program = study.program;
  // The libraries see the affinity mask, but not a cgroup's CPU quota.
  static const bool has_cpu_quota = count_cores() < count_affinity_cores();
  const bool shares_cores =
      program.launcher.is_local() && (study.worker_count > 1 || has_cpu_quota);
  const bool needs_default_limit =
      (shares_cores || program.launcher.cpu_count) && std::getenv("OMP_NUM_THREADS") == nullptr;
  if (!needs_default_limit && !program.per_trial.thread_count) return;
  for (const char* library : {"OMP", "MKL", "OPENBLAS"})
    environment.push_back(fmt::format("{}_NUM_THREADS={}", library, get_thread_count(study)));
}

}  // namespace

int count_cores() {
  static const CgroupLimits limits = read_cgroup_limits();
  return limits.limit_core_count(count_affinity_cores());
}

void check_gpu_availability(const Study& study) {
  const int requested_count = study.program.per_trial.gpu_count.value_or(0);
  if (requested_count == 0 || !study.program.launcher.is_local()) return;
  const long visible_count = std::ssize(list_visible_gpus());
  if (requested_count > visible_count) {
    throw FieldError("per_trial.gpus",
                     fmt::format("is {}, expected at most the number of visible GPUs, {}",
                                 requested_count, visible_count));
  }
}

StringList make_worker_environment(const Study& study, const Job& job, int worker_index) {
  // With buffered stdout, a Python worker would deadlock waiting for the reply to an unsent line.
  StringList environment{"PYTHONUNBUFFERED=1", "LEHR_STUDY_DIR=" + job.study_directory.string(),
                         fmt::format("LEHR_WORKER={}", worker_index),
                         fmt::format("LEHR_THREADS={}", get_thread_count(study))};
  add_thread_limits(study, environment);
  if (const auto gpus = assign_gpus(study, worker_index))
    environment.push_back("CUDA_VISIBLE_DEVICES=" + join(*gpus, ","));
  return environment;
}

Json make_placeholder_values(const Study& study, const Job& job) {
  Json values{{"seed", job.request.seed},
              {"trial", job.request.trial},
              {"trial_dir", job.run_directory.string()},
              {"threads", get_thread_count(study)},
              {"config", (job.run_directory / study.program.config.get_file_name()).string()}};
  for (const Parameter& parameter : study.space.get_parameters()) values[parameter.name] = nullptr;
  values.update(job.request.params);
  return values;
}

std::optional<fs::path> get_result_path(const Study& study, const Job& job) {
  const std::string& path_template = study.program.result.file;
  if (path_template.empty()) return std::nullopt;
  return study.working_directory /
         join(expand_placeholders({path_template}, make_placeholder_values(study, job)));
}

}  // namespace lehr
