#include "studies/process/remote_shell.h"

#include <fmt/format.h>

#include <csignal>

namespace lehr {
namespace {

// The delay between SIGTERM and SIGKILL.
constexpr int kRemoteGraceSeconds = 2;
// Slurm's default delay between SIGTERM and SIGKILL (KillWait) is 30 s.
constexpr int kSlurmGraceSeconds = 25;

/// Returns code that prints a control message to both stdout and stderr. Once both copies have
/// arrived, so has all earlier output.
std::string make_echo_command(const std::string& runner_id, const std::string& message) {
  return fmt::format("echo {0}: {1}; echo {0}: {1} >&2", runner_id, message);
}

/// Returns code that runs the process, reports its status and kills its descendants. It must run
/// under setsid, so that `kill -9 0` ends nothing else.
///
/// The code outlives a SIGTERM to its process group, so that the process can handle the signal. It
/// then runs `on_terminated` and reports no status, because the process may have exited with 0. A
/// cancelled job's process may die just before the signal reaches the shell; the one-second delay
/// keeps that from being reported as a crash.
std::string make_process_script(const std::string& runner_id, int process_number,
                                const ProcessSpec& spec, std::string_view on_terminated) {
  std::string command;
  for (const std::string& entry : spec.environment)
    command += fmt::format("export {}; ", quote_shell_argument(entry));
  command += fmt::format("cd {} && exec", quote_shell_argument(spec.working_directory.string()));
  for (const std::string& argument : spec.arguments)
    command += ' ' + quote_shell_argument(argument);
  if (spec.merges_stderr) command += " 2>&1";
  return fmt::format(
      "lehr_signal=; trap lehr_signal=1 TERM; ({}); s=$?; "
      "[ $s -le {} ] || [ $lehr_signal ] || sleep 1; "
      "if [ $lehr_signal ]; then {}; fi; {}; kill -9 0",
      command, kSignalStatusOffset, on_terminated,
      make_echo_command(runner_id, fmt::format("{} $s", process_number)));
}

}  // namespace

std::string make_setup_script(const std::string& runner_id, bool signals_all_processes) {
  // Waits up to $2 tenths of a second for the process group $1 to exit, and then terminates it.
  // Runs under setsid, so that it finishes even if the launcher's process group is killed.
  const std::string stop_script = fmt::format(
      "wait_for_group() {{ n=$2; "
      "while [ $n -gt 0 ] && kill -0 -$1; do sleep 0.1; n=$((n - 1)); done; }}; "
      "wait_for_group $1 $2; kill -TERM -$1 || kill -9 $1; wait_for_group $1 {}; kill -9 -$1",
      10 * kRemoteGraceSeconds);
  // The shell's stderr is discarded, to keep its "Killed" notices out of the trial's log; processes
  // get the real stderr through descriptor 3. $p is the process group of the running command. Every
  // trap stops it, because a signal can interrupt the EXIT trap.
  return fmt::format(
      "setsid true || exit; exec 3>&2 2>/dev/null; p=; "
      "stop_command() {{ trap '' HUP INT TERM PIPE; "
      "[ -z \"$p\" ] || setsid sh -c {} sh $p $1 3>&-; p=; }}; "
      "trap 'stop_command 0' EXIT; trap 'stop_command 0; exit' HUP INT PIPE; "
      "trap 'stop_command {}; exit' TERM; echo {}: ready\n",
      quote_shell_argument(stop_script), signals_all_processes ? 10 * kSlurmGraceSeconds : 0,
      runner_id);
}

std::string make_start_script(const std::string& runner_id, int process_number,
                              const ProcessSpec& spec) {
  if (!spec.has_stdin) {
    // Ending the shell reports the launcher as lost, and leaves the descendants their grace period.
    const std::string script =
        make_process_script(runner_id, process_number, spec, "kill $PPID 2>/dev/null; exit");
    return fmt::format("setsid sh -c {} </dev/null 2>&3 3>&- & p=$!\n",
                       quote_shell_argument(script));
  }
  // Forwards stdin up to the terminate line or end-of-file. After end-of-file, the process has one
  // second to exit by itself. A SIGTERM from elsewhere is reported through descriptor 4.
  const std::string forwarder = fmt::format(
      "trap 'echo {0}: signalled >&4; exit' TERM; "
      "while IFS= read -r line && [ \"$line\" != '{0}: terminate' ]; do printf '%s\\n' \"$line\"; "
      "done; trap '' TERM; [ \"$line\" ] || {{ exec >&-; sleep 1; }}; "
      "kill -TERM 0; exec >&-; sleep {1}; kill -9 0",
      runner_id, kRemoteGraceSeconds);
  const std::string script = fmt::format(
      "trap : TERM; exec 4>&1; echo {}: started; {{ {}; }} | {{ exec 4>&-; {}; }}", runner_id,
      forwarder, make_process_script(runner_id, process_number, spec, "kill -9 0"));
  return fmt::format("setsid sh -c {} 2>&3 3>&-; exit\n", quote_shell_argument(script));
}

std::string make_kill_script(const std::string& runner_id, int process_number) {
  const std::string message = fmt::format("{} {}", process_number, kSignalStatusOffset + SIGKILL);
  return fmt::format("kill -9 -$p $p; wait; p=; ({}) 2>&3\n",
                     make_echo_command(runner_id, message));
}

std::string make_terminate_line(const std::string& runner_id) {
  return runner_id + ": terminate\n";
}

}  // namespace lehr
