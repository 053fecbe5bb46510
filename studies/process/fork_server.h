// ForkServer: the client of a process that creates workers without executing a program, so that
// they inherit its state. tools/python/lehr/_fork_server.py implements the server.
#pragma once

#include <sys/types.h>

#include <array>

#include "base/text.h"

namespace lehr {

/// A request is one packet on a SOCK_SEQPACKET socket: a JSON array of `NAME=value` entries, with
/// the worker's stdin, stdout and stderr and a status pipe attached. The server writes two `int`
/// values to that pipe: the process ID or a negated errno, and later the wait status.
struct ForkServer {
  int socket = -1;
  /// If true, the server itself acts as the worker, and writes only the wait status. It cannot be
  /// signaled, and ends the job when it finds its pipes closed.
  bool is_in_process = false;

  /// Sends a request; `descriptors` are in the order above. Throws std::system_error on failure.
  void request_worker(const StringList& environment, const std::array<int, 4>& descriptors) const;
  /// Blocks until the server has forked. Returns the ID of the worker's process group, or 0 if
  /// `is_in_process`. Throws std::system_error on failure.
  pid_t read_process_id(int status_pipe) const;
  /// Returns the wait status from a readable pipe, or that of SIGKILL if the server has died.
  static int read_wait_status(int status_pipe);
};

}  // namespace lehr
