#include "studies/runner/termination_signals.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <tuple>

namespace lehr {
namespace {

constexpr timeval kOutputCheckInterval{.tv_sec = 0, .tv_usec = 250'000};

std::atomic<int> termination_signal_count = 0;  // NOLINT(*-avoid-non-const-global-variables)

/// The kernel restarts a blocked write after this handler, and it then goes to /dev/null.
void discard_blocked_output(int /*signal_number*/) {
  const int saved_errno = errno;
  for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
    pollfd output{.fd = descriptor, .events = POLLOUT};
    if (poll(&output, 1, 0) != 0) continue;
    const int null_device = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (null_device < 0) continue;
    dup2(null_device, descriptor);
    close(null_device);
  }
  errno = saved_errno;
}

void count_termination_signal(int /*signal_number*/) {
  ++termination_signal_count;
  std::ignore = std::signal(SIGALRM, discard_blocked_output);
  const itimerval timer{.it_interval = kOutputCheckInterval, .it_value = kOutputCheckInterval};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

}  // namespace

TerminationSignals::TerminationSignals()
    : initial_count_(termination_signal_count), signal_numbers_{SIGINT, SIGTERM} {
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) signal_numbers_.push_back(SIGHUP);
  for (const int signal_number : signal_numbers_)
    std::ignore = std::signal(signal_number, count_termination_signal);
}

TerminationSignals::~TerminationSignals() {
  for (const int signal_number : signal_numbers_) std::ignore = std::signal(signal_number, SIG_DFL);
}

int TerminationSignals::get_count() const { return termination_signal_count - initial_count_; }

}  // namespace lehr
