// The POSIX shell code that RemoteExecutor sends to a launcher. remote_executor.h describes the
// control messages, which start with `runner_id`.
#pragma once

#include "studies/process/executor.h"

namespace lehr {

/// A shell reports termination by signal N as the status 128 + N.
inline constexpr int kSignalStatusOffset = 128;

/// Returns the first input of the shell. When the shell later exits, because its stdin is closed or
/// it is signalled, it sends SIGTERM to the running command, and SIGKILL after a grace period.
/// `signals_all_processes` means that a SIGTERM to the shell also reaches the command, as in Slurm.
std::string make_setup_script(const std::string& runner_id, bool signals_all_processes);

/// Returns code that starts process number `process_number`. If the process has stdin, it receives
/// the shell's further input, and the shell exits with it.
std::string make_start_script(const std::string& runner_id, int process_number,
                              const ProcessSpec& spec);

/// Returns code that kills a process without stdin and reports its exit.
std::string make_kill_script(const std::string& runner_id, int process_number);

/// Returns the line of input that sends SIGTERM to a process with stdin and closes that stdin.
std::string make_terminate_line(const std::string& runner_id);

}  // namespace lehr
