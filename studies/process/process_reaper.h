// ProcessReaper: kills orphaned descendants of the runner's child processes, even if the runner
// itself is killed, and measures the memory use of each child's process tree.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>

#include "base/text.h"

namespace lehr {

/// A child's descendants are identified by its process group and by a tag in the LEHR_PROCESS
/// environment variable, which also finds those that left the group. The constructor forks a daemon
/// that kills all of them when this object is destroyed or the runner dies.
class ProcessReaper {
 public:
  /// Maps get_runner_id() to a command that the daemon executes last; empty for no command.
  using CleanupCommandFactory = std::function<StringList(const std::string& runner_id)>;

  /// With `has_grace_period`, which launchers need, process groups receive SIGTERM one second
  /// before SIGKILL. Throws std::system_error if the daemon cannot be started.
  explicit ProcessReaper(bool has_grace_period = false,
                         const CleanupCommandFactory& make_cleanup_command = {});
  ProcessReaper(const ProcessReaper&) = delete;
  ProcessReaper& operator=(const ProcessReaper&) = delete;
  /// Waits up to 0.5 s for the daemon to finish.
  ~ProcessReaper();

  /// Returns a random identifier that is unique to this runner.
  const std::string& get_runner_id() const { return runner_id_; }

  /// Tags start at 1.
  int allocate_process_tag() { return ++last_tag_; }
  /// Returns the `NAME=value` entry for the environment of the child with `tag`.
  std::string make_environment_entry(int tag) const;
  /// `is_forked` means that the child has not executed a program, so that it lacks the tag and
  /// shares its current memory with its parent.
  void register_process(int tag, pid_t group_id, bool is_forked = false);
  void unregister_process(int tag, pid_t group_id);

  /// Kills the surviving descendants of unregistered children. Scans all of /proc, but only if such
  /// descendants may exist.
  void kill_orphans();
  /// Returns the memory use in bytes of each tag whose processes together exceed `max_bytes`.
  /// Counts resident anonymous and shared memory, not file mappings or the memory that a forked
  /// child has inherited. Scans all of /proc.
  std::map<int, double> find_over_memory_limit(double max_bytes) const;
  /// Whether the child with `tag`, or one of its first descendants, has a handler for SIGTERM or
  /// SIGHUP. Returns false for an unknown tag.
  bool has_termination_handler(int tag) const;

 private:
  /// A negative value removes the group.
  void send_to_daemon(pid_t group_id) const;

  std::string runner_id_;
  int socket_ = -1;
  int last_tag_ = 0;
  std::map<int, pid_t> live_pids_by_tag_;
  std::map<int, double> inherited_bytes_by_tag_;  // Only for forked children.
  bool may_have_orphans_ = false;
};

}  // namespace lehr
