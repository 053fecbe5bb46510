// ChildInitializer: prepares a child process between fork and exec.
#pragma once

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <boost/system/error_code.hpp>
#include <csignal>
#include <cstring>
#include <map>
#include <tuple>
#include <utility>

#include "base/text.h"

namespace lehr {

/// Raises the soft RLIMIT_NOFILE to the hard limit, because a few hundred workers need more than
/// the default 1,024 descriptors. Returns the previous limit.
inline rlimit raise_open_file_limit() {
  rlimit previous{};
  getrlimit(RLIMIT_NOFILE, &previous);
  const rlimit raised{previous.rlim_max, previous.rlim_max};
  setrlimit(RLIMIT_NOFILE, &raised);
  return previous;
}

/// A Boost.Process initializer that runs between fork and exec. Sets the child's environment,
/// process group and parent-death signal, and restores SIGPIPE and RLIMIT_NOFILE.
class ChildInitializer {
 public:
  ChildInitializer(StringList overrides, rlimit open_file_limit, int parent_death_signal)
      : overrides_(std::move(overrides)),
        open_file_limit_(open_file_limit),
        parent_death_signal_(parent_death_signal) {
    std::map<std::string_view, const char*> entries_by_name;
    const auto add_entry = [&](const char* entry) {
      entries_by_name[std::string_view(entry, std::strcspn(entry, "="))] = entry;
    };
    for (char** inherited = environ; *inherited != nullptr; ++inherited) add_entry(*inherited);
    for (const std::string& entry : overrides_) add_entry(entry.c_str());
    for (const auto& [name, entry] : entries_by_name) {
      if (entry[name.size()] == '=') environment_.push_back(entry);
    }
    environment_.push_back(nullptr);
  }

  template <typename Launcher, typename... Ignored>
  boost::system::error_code on_exec_setup(Launcher& launcher, const Ignored&... /*ignored*/) const {
    launcher.env = environment_.data();
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, parent_death_signal_);
    if (getppid() != parent_pid_) _exit(1);  // The parent died before the prctl call.
    std::ignore = std::signal(SIGPIPE, SIG_DFL);
    setrlimit(RLIMIT_NOFILE, &open_file_limit_);
    return {};
  }

 private:
  StringList overrides_;
  std::vector<const char*> environment_;  // Points into `environ` and `overrides_`.
  rlimit open_file_limit_;
  int parent_death_signal_;
  pid_t parent_pid_ = getpid();
};

}  // namespace lehr
