#include "studies/config/launcher_config.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/units.h"
#include "studies/config/placeholders.h"

namespace lehr {
namespace {

bool is_in_slurm_allocation() { return std::getenv("SLURM_JOB_ID") != nullptr; }

/// Whether an argument of srun starts with one of `prefixes`.
bool has_srun_option(const StringList& arguments, const StringList& prefixes) {
  return std::ranges::any_of(prefixes, [&](const std::string& prefix) {
    return std::ranges::any_of(
        arguments, [&](const std::string& argument) { return argument.starts_with(prefix); });
  });
}

bool has_memory_option(const StringList& arguments) {
  return contains(arguments, "--mem") || has_srun_option(arguments, {"--mem=", "--mem-per-"});
}

/// Returns the options that give a job step its share of the enclosing allocation.
StringList make_step_options(const StringList& arguments) {
  // Without --exact, a job step takes all of the job's resources on its node.
  StringList options{"--exact"};
  const char* gpus_per_task = std::getenv("SLURM_GPUS_PER_TASK");
  if (gpus_per_task != nullptr &&
      !has_srun_option(arguments, {"--gres=", "--gpus", "-G", "--tres-per-task"}) &&
      !contains(arguments, "--gres"))
    options.push_back(fmt::format("--gpus-per-task={}", gpus_per_task));
  // With --mem=0, the steps share the job's memory. The first would otherwise reserve all of it.
  if (std::getenv("SLURM_MEM_PER_NODE") != nullptr && !has_memory_option(arguments))
    options.emplace_back("--mem=0");
  return options;
}

LauncherConfig parse_slurm_launcher(const Field& field) {
  field.check_keys({"kind", "partition", "time", "cpus", "gpus", "memory", "options"});
  LauncherConfig launcher{.kind = LauncherConfig::Kind::slurm};
  const auto add_option = [&](std::string_view option, const auto& value) {
    launcher.arguments.push_back(fmt::format("--{}={}", option, value));
  };
  launcher.cpu_count = field["cpus"].is_present() ? field["cpus"].as_integer(1, 1 << 16) : 1;
  add_option("cpus-per-task", launcher.cpu_count.value_or(1));
  if (field["partition"].is_present()) add_option("partition", field["partition"].as_string());
  if (field["time"].is_present()) add_option("time", std::ceil(parse_duration(field["time"]) / 60));
  if (field["memory"].is_present())
    add_option("mem", fmt::format("{:.0f}M", std::ceil(parse_size(field["memory"]) / (1 << 20))));
  launcher.has_gpus = field["gpus"].is_present() && field["gpus"].as_string() != "0";
  if (launcher.has_gpus) add_option("gres", "gpu:" + field["gpus"].as_string());
  if (field["gpus"].is_present() && !launcher.has_gpus && is_in_slurm_allocation())
    add_option("gres", "none");
  for (const Field& option : field["options"].get_items())
    launcher.arguments.push_back(option.as_string());
  return launcher;
}

LauncherConfig parse_prefix_launcher(const Field& field) {
  field.check_keys({"kind", "prefix", "hosts"});
  LauncherConfig launcher{.kind = LauncherConfig::Kind::prefix,
                          .arguments = parse_arguments(field["prefix"])};
  for (const Field& host : field["hosts"].get_items()) {
    const std::string name = host.as_string();
    if (name.starts_with('-'))
      host.throw_error(fmt::format("invalid host name '{:.60}': must not start with '-'", name));
    launcher.hosts.push_back(name);
  }
  if (has_placeholder(launcher.arguments, "host") == launcher.hosts.empty())
    field.throw_error(R"(`hosts` and a "{host}" placeholder in `prefix` must be used together)");
  return launcher;
}

}  // namespace

LauncherConfig LauncherConfig::parse(const Field& field) {
  if (!field.is_present()) return {};
  const bool is_shorthand = !field.get_json().is_object();
  if (!is_shorthand && !field["kind"].is_present()) {
    return field["prefix"].is_present() ? parse_prefix_launcher(field)
                                        : parse_slurm_launcher(field);
  }
  const auto kind = static_cast<Kind>(
      (is_shorthand ? field : field["kind"]).as_enum_index(get_enum_names<Kind>()));
  const Json no_options = Json::object();
  const Field options = is_shorthand ? Field(no_options, field.get_path()) : field;
  if (kind == Kind::slurm) return parse_slurm_launcher(options);
  if (kind == Kind::prefix) return parse_prefix_launcher(options);
  options.check_keys({"kind"});
  return {};
}

StringList LauncherConfig::make_command_prefix(int worker_index,
                                               const std::string& job_name) const {
  if (kind == Kind::prefix) {
    const std::string host = hosts.empty() ? "" : hosts[worker_index % hosts.size()];
    return expand_placeholders(arguments, {{"worker", worker_index}, {"host", host}});
  }
  StringList command{"srun", "--unbuffered", "--nodes=1", "--ntasks=1", "--job-name=" + job_name};
  if (is_in_slurm_allocation())
    std::ranges::copy(make_step_options(arguments), std::back_inserter(command));
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

StringList LauncherConfig::list_removed_variables() const {
  if (kind != Kind::slurm) return {};
  // srun reads these as options. sbatch, salloc and an enclosing srun set them for the whole job.
  StringList names{
      // Task count and placement.
      "SLURM_NTASKS", "SLURM_NPROCS", "SLURM_NTASKS_PER_NODE", "SLURM_NTASKS_PER_SOCKET",
      "SLURM_NTASKS_PER_CORE", "SLURM_NTASKS_PER_GPU", "SLURM_NTASKS_PER_TRES",
      "SLURM_DISTRIBUTION", "SLURM_DIST_PLANESIZE", "SLURM_HOSTFILE", "SLURM_ARBITRARY_NODELIST",
      "SLURM_SRUN_MULTI",
      // GPUs.
      "SLURM_GPUS", "SLURM_GPUS_PER_NODE", "SLURM_GPUS_PER_SOCKET", "SLURM_GPUS_PER_TASK",
      "SLURM_GPU_BIND", "SLURM_GRES", "SLURM_STEP_GRES", "SLURM_GRES_FLAGS", "SLURM_TRES_PER_TASK",
      "SLURM_TRES_BIND",
      // CPUs and memory.
      "SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_CPUS_PER_GPU", "SLURM_CPU_BIND",
      "SLURM_NCORES_PER_SOCKET", "SLURM_NSOCKETS_PER_NODE", "SLURM_EXCLUSIVE", "SLURM_OVERCOMMIT",
      "SLURM_OVERLAP", "SLURM_MEM_PER_NODE", "SLURM_MEM_BIND",
      // Environment export.
      "SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV",
      // The standard streams, over which the runner controls the worker.
      "SLURM_LABELIO", "SLURM_STDINMODE", "SLURM_STDOUTMODE", "SLURM_STDERRMODE", "SRUN_INPUT",
      "SRUN_OUTPUT", "SRUN_ERROR"};
  // These scale with the step, so they are a worker's share unless the study sets its memory.
  if (has_memory_option(arguments))
    names.insert(names.end(), {"SLURM_MEM_PER_CPU", "SLURM_MEM_PER_GPU"});
  return names;
}

StringList LauncherConfig::make_cancel_command(const std::string& job_name) const {
  if (kind != Kind::slurm || is_in_slurm_allocation()) return {};
  return {"scancel", "--quiet", "--name=" + job_name};
}

}  // namespace lehr
