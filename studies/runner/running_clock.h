// RunningClock: measures the time during which this process was not suspended.
#pragma once

#include <chrono>
#include <ctime>

namespace lehr {

/// A stopped process cannot observe the stop, so a suspension is recognized afterwards, as a gap
/// between two readings in which the process used no CPU time. A gap is excluded if SIGCONT arrived
/// in it, or if it exceeds one second, which covers a frozen cgroup and a blocked write.
class RunningClock {
 public:
  /// The caller must read the clock at least this often.
  static constexpr std::chrono::milliseconds kMaxReadInterval{50};

  /// Installs a SIGCONT handler.
  explicit RunningClock(double initial_seconds = 0);

  /// Returns `initial_seconds` plus the running time since construction.
  double read_seconds();
  /// Removes `seconds` that have already been counted.
  void exclude_seconds(double seconds) { running_seconds_ -= seconds; }

 private:
  using Clock = std::chrono::steady_clock;

  double running_seconds_;
  int seen_continue_count_;
  Clock::time_point last_read_time_ = Clock::now();
  // CPU time is sampled once per kMaxReadInterval, because reading it is a system call.
  Clock::time_point cpu_sample_time_ = last_read_time_;
  std::clock_t cpu_sample_ = std::clock();
};

}  // namespace lehr
