// The `launcher` section of a study file: the command that starts a worker on another host.
#pragma once

#include <optional>

#include "base/enum_names.h"
#include "base/field.h"

namespace lehr {

struct LauncherConfig {
  /// The enumerator names are the values of `launcher.kind`.
  enum class Kind : std::uint8_t { local, slurm, prefix };
  BOOST_DESCRIBE_NESTED_ENUM(Kind, local, slurm, prefix)

  Kind kind = Kind::local;
  StringList arguments;  ///< The options of srun, or the command prefix.
  StringList hosts;      ///< The values of `{host}` in a prefix, assigned to workers round-robin.
  std::optional<int> cpu_count;  ///< Per Slurm task.
  bool has_gpus = false;         ///< Whether each Slurm task requests GPUs.

  /// An absent field gives the local launcher. Throws FieldError.
  static LauncherConfig parse(const Field& field);

  bool is_local() const { return kind == Kind::local; }
  /// Returns the arguments to prepend to a command to run it on the worker's host. `job_name` must
  /// be unique to this runner. Requires !is_local().
  StringList make_command_prefix(int worker_index, const std::string& job_name) const;
  /// Returns the environment variables that the launcher must not inherit from the runner.
  StringList list_removed_variables() const;
  /// Returns the command that cancels everything started under `job_name`, or an empty list if the
  /// launcher has none.
  StringList make_cancel_command(const std::string& job_name) const;
};

}  // namespace lehr
