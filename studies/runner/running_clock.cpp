#include "studies/runner/running_clock.h"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <tuple>
#include <utility>

namespace lehr {
namespace {

constexpr double kMinUnsignaledGapSeconds = 1;

std::atomic<int> continue_signal_count = 0;  // NOLINT(*-avoid-non-const-global-variables)

}  // namespace

RunningClock::RunningClock(double initial_seconds)
    : running_seconds_(initial_seconds), seen_continue_count_(continue_signal_count) {
  std::ignore = std::signal(SIGCONT, [](int /*signal_number*/) { ++continue_signal_count; });
}

double RunningClock::read_seconds() {
  int continue_count = 0;
  Clock::time_point now;
  // Repeats if the process was suspended between the two reads.
  do {
    continue_count = continue_signal_count;
    now = Clock::now();
  } while (continue_count != continue_signal_count);
  const bool was_continued = std::exchange(seen_continue_count_, continue_count) != continue_count;

  using Seconds = std::chrono::duration<double>;
  double gap_seconds = Seconds(now - std::exchange(last_read_time_, now)).count();
  if (now - cpu_sample_time_ >= kMaxReadInterval) {
    const std::clock_t previous_sample = std::exchange(cpu_sample_, std::clock());
    cpu_sample_time_ = now;
    const double cpu_seconds = static_cast<double>(cpu_sample_ - previous_sample) / CLOCKS_PER_SEC;
    // The factor allows for a computation that shares its core with the trials.
    const bool was_idle = gap_seconds > kMinUnsignaledGapSeconds && cpu_seconds < gap_seconds / 10;
    if (was_continued || was_idle)
      gap_seconds = std::min(gap_seconds, cpu_seconds + Seconds(kMaxReadInterval).count());
  }
  running_seconds_ += gap_seconds;
  return running_seconds_;
}

}  // namespace lehr
