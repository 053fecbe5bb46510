#include "studies/config/program_config.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "studies/backend/trial_backend.h"
#include "studies/config/objective.h"
#include "studies/config/placeholders.h"

namespace lehr {
namespace {

using Kind = ProgramConfig::Kind;

void reject_keys(const Field& section, const StringList& keys, const std::string& message) {
  for (const std::string& key : keys) {
    if (section[key].is_present()) section[key].throw_error(message);
  }
}

void check_keys_for_kind(const Field& root, Kind kind) {
  if (kind != Kind::command) reject_keys(root, {"config", "result"}, "requires `command`");
  if (kind == Kind::caller)
    reject_keys(root, {"env", "launcher", "per_trial"}, "requires `command` or `worker`");
  if (kind == Kind::trainer) {
    reject_keys(root, {"env", "watch"}, "not allowed with `trainer`");
    reject_keys(root["per_trial"], {"threads", "gpus"},
                "not allowed with `trainer`; set `workers` instead");
  }
}

StringList parse_environment(const Field& field) {
  StringList entries;
  for (const std::string& name : field.get_keys()) {
    const auto is_name_character = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    const auto invalid_character = std::ranges::find_if_not(name, is_name_character);
    if (name.empty() || std::isdigit(name[0]) != 0 || invalid_character != name.end()) {
      // The rest of the key may be a secret, as in `{TOKEN=abc}`.
      field.throw_error(fmt::format(
          "invalid environment variable name that starts with '{}'; expected letters, digits and "
          "'_', not starting with a digit",
          std::string(name.begin(), invalid_character)));
    }
    entries.push_back(name + '=' + parse_argument(field[name]));
  }
  return entries;
}

ResultConfig parse_result_config(const Field& root, Kind kind) {
  const Field field = root["result"];
  if (!field.is_present()) return {};
  const std::string metric =
      parse_objectives(root["objective"], get_backend_traits(kind)).front().metric;
  field.check_keys({"pattern", "steps", "file"});
  return {{field["pattern"], metric},
          {field["steps"], metric},
          field["file"].is_present() ? parse_argument(field["file"]) : ""};
}

TrialLimits parse_trial_limits(const Field& field) {
  field.check_keys({"time", "memory", "threads", "gpus", "retries", "interruptions"});
  TrialLimits limits;
  if (field["time"].is_present()) limits.timeout_seconds = parse_duration(field["time"]);
  if (field["memory"].is_present()) limits.max_memory_bytes = parse_size(field["memory"]);
  if (field["threads"].is_present()) limits.thread_count = field["threads"].as_integer(1, 1 << 16);
  if (field["gpus"].is_present()) limits.gpu_count = field["gpus"].as_integer(0, 1 << 10);
  for (const auto& [key, count] : {std::pair("retries", &limits.max_retries),
                                   std::pair("interruptions", &limits.max_interruptions)}) {
    if (field[key].is_present()) *count = static_cast<int>(field[key].as_integer(0, 1000));
  }
  return limits;
}

void check_command_placeholders(const ProgramConfig& program, const Field& root) {
  const StringList parameter_names = root["space"].get_keys();
  for (const Field& argument : root["command"].get_items())
    check_placeholder(argument, parameter_names);
  for (const std::string& name : root["env"].get_keys())
    check_placeholder(root["env"][name], parameter_names);
  if (root["config"].is_present() && !program.uses_placeholder("config"))
    root["config"].throw_error(R"(is never passed to the command; add the argument "{config}")");
  for (const std::string& name : parameter_names) {
    if (program.config.has_key(name) || program.uses_placeholder(name)) continue;
    root["space"][name].throw_error(
        fmt::format("is neither a key of {} nor a placeholder; write a nested key as outer.inner",
                    program.config.get_template_path()));
  }
}

}  // namespace

StringList ProgramConfig::get_keys() {
  StringList keys = get_enum_names<Kind>();
  keys.insert(keys.end(), {"env", "config", "result", "watch", "launcher", "per_trial"});
  return keys;
}

Kind ProgramConfig::parse_kind(const Field& root) {
  const StringList& keys = get_enum_names<Kind>();
  const auto is_present = [&](const std::string& key) { return root[key].is_present(); };
  if (std::ranges::count_if(keys, is_present) != 1)
    root.throw_error("a study needs exactly one of trainer, command and worker");
  return static_cast<Kind>(std::ranges::find_if(keys, is_present) - keys.begin());
}

ProgramConfig ProgramConfig::parse(const Field& root, const fs::path& working_directory) {
  const Kind kind = parse_kind(root);
  check_keys_for_kind(root, kind);
  ProgramConfig program{.kind = kind,
                        .environment = parse_environment(root["env"]),
                        .config = {root["config"], working_directory},
                        .result = parse_result_config(root, kind),
                        .launcher = LauncherConfig::parse(root["launcher"]),
                        .per_trial = parse_trial_limits(root["per_trial"])};
  if (!program.launcher.is_local()) {
    reject_keys(root["per_trial"], {"memory"},
                "is enforced only for local workers; set the limit in `launcher` instead");
  }
  if (program.launcher.kind == LauncherConfig::Kind::slurm)
    reject_keys(root["per_trial"], {"gpus"}, "not allowed with Slurm; set launcher.gpus instead");
  if (kind == Kind::command || kind == Kind::worker)
    program.arguments = parse_arguments(root[get_enum_name(kind)]);
  if (kind == Kind::command) check_command_placeholders(program, root);
  return program;
}

bool ProgramConfig::uses_placeholder(const std::string& name) const {
  return has_placeholder(arguments, name) || has_placeholder(environment, name);
}

}  // namespace lehr
