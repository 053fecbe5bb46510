// RemoteExecutor: runs processes through a launcher such as srun (Slurm) or ssh.
#pragma once

#include <chrono>

#include "studies/process/child_process.h"
#include "studies/process/line_splitter.h"

namespace lehr {

/// The launcher starts a plain `sh`, which reads its commands from stdin. The remote host therefore
/// needs no lehr installation, and the launcher cannot split or requote any argument.
///
/// The shell prints control messages of the form "RUNNER_ID: MESSAGE":
///   ready       the shell accepts commands
///   started     a process that reads stdin has started
///   signalled   a process that reads stdin received a SIGTERM that the runner did not request
///   N STATUS    the Nth process exited with the shell status STATUS
/// If the launcher exits before the last of these, the process ends with a `launcher_error`.
///
/// One shell runs either any number of processes without stdin, in sequence, or a single process
/// that reads stdin.
class RemoteExecutor final : public Executor {
 public:
  /// `command_prefix` is the launcher's command line, to which "sh" is appended. The launcher
  /// inherits the environment except for `removed_variables`.
  RemoteExecutor(ProcessContext context, StringList command_prefix, fs::path working_directory,
                 StringList removed_variables = {});

  bool is_ready() const override { return is_connected_ && active_channel_ == nullptr; }
  void acquire_worker() override;
  void release_worker() override;
  bool has_process() const override { return launcher_ != nullptr; }
  std::optional<std::string> get_launch_error() const override;
  std::unique_ptr<Channel> start_process(const ProcessSpec& spec,
                                         Channel::Handlers handlers) override;

 private:
  class RemoteChannel;
  using Clock = std::chrono::steady_clock;

  void on_line(std::string_view line, bool is_stderr);
  void on_control_message(const StringList& tokens);
  void on_launcher_exit(const ExitStatus& status);
  /// Kills the launcher, and ends the active channel, if any, with `status`.
  void disconnect_launcher(const ExitStatus& status);
  std::string get_runner_id() const { return context_.reaper->get_runner_id(); }

  ProcessContext context_;
  ProcessSpec launcher_spec_;
  std::unique_ptr<ChildProcess> launcher_;
  LineSplitter stderr_splitter_;
  std::string last_error_;
  bool is_connected_ = false;  // The shell has sent "ready".
  bool is_releasing_ = false;
  bool has_ever_connected_ = false;
  int consecutive_failure_count_ = 0;  // Launcher exits before "ready".
  Clock::time_point next_attempt_time_;
  RemoteChannel* active_channel_ = nullptr;
  int started_process_count_ = 0;
};

}  // namespace lehr
