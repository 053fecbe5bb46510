// TerminationSignals: counts the signals that ask the runner to stop.
#pragma once

#include <vector>

namespace lehr {

/// Handles SIGINT, SIGTERM and, unless it is ignored as under nohup, SIGHUP. The handler itself
/// updates the count, so a signal is visible before any event that it caused in a child process.
///
/// From the first signal until the process exits, stdout and stderr are checked four times per
/// second, and redirected to /dev/null if a write would block. This uses SIGALRM.
class TerminationSignals {
 public:
  /// At most one instance may exist at a time.
  TerminationSignals();
  TerminationSignals(const TerminationSignals&) = delete;
  TerminationSignals& operator=(const TerminationSignals&) = delete;
  /// Restores the default action of the signals.
  ~TerminationSignals();

  /// Returns the number of signals since construction.
  int get_count() const;

 private:
  int initial_count_;
  std::vector<int> signal_numbers_;
};

}  // namespace lehr
