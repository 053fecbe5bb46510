#include "studies/process/channel.h"

#include <fmt/format.h>

#include <csignal>
#include <cstring>

namespace lehr {

bool ExitStatus::is_interruption() const {
  return launcher_error || signal == SIGKILL || signal == SIGTERM || signal == SIGINT ||
         signal == SIGHUP;
}

std::string ExitStatus::format_description() const {
  if (launcher_error) return "lost its launcher: " + *launcher_error;
  if (signal == 0) return fmt::format("exited with code {}", code);
  return fmt::format("was killed by signal {} ({})", signal, strsignal(signal));
}

}  // namespace lehr
