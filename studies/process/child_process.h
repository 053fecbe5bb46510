// ChildProcess: a local subprocess whose stdin, stdout and stderr are pipes driven by Boost.Asio.
#pragma once

#include "studies/process/executor.h"
#include "studies/process/fork_server.h"
#include "studies/process/process_reaper.h"

namespace boost::asio {
class io_context;  // NOLINT(readability-identifier-naming)
}

namespace lehr {

/// Shared by all child processes of a runner; no object is owned. The reaper must be
/// constructed before the io_context and outlive it.
struct ProcessContext {
  boost::asio::io_context* io = nullptr;
  ProcessReaper* reaper = nullptr;
  /// If set, it creates the processes of Role::program, and their command line is not executed.
  const ForkServer* fork_server = nullptr;
};

/// The child leads its own process group, so that Ctrl-C reaches only the runner. The group is
/// killed when the child exits, when this object is destroyed, or when the runner dies.
class ChildProcess final : public Channel {
 public:
  enum class Role : std::uint8_t {
    program,
    /// kill() sends SIGTERM first, so that the launcher can cancel its remote work. The process is
    /// not tagged for the reaper, so any daemons that it starts survive.
    launcher,
  };

  /// Throws std::exception if the process cannot be started.
  ChildProcess(ProcessContext context, const ProcessSpec& spec, Handlers handlers,
               Role role = Role::program);
  ~ChildProcess() override;

  void send(std::string_view text) override;
  void close_stdin() override;
  void terminate() override;
  void kill() override;
  int get_process_tag() const override;

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

/// Starts processes on this machine.
class LocalExecutor final : public Executor {
 public:
  explicit LocalExecutor(ProcessContext context) : context_(context) {}

  std::unique_ptr<Channel> start_process(const ProcessSpec& spec,
                                         Channel::Handlers handlers) override {
    return std::make_unique<ChildProcess>(context_, spec, std::move(handlers));
  }

 private:
  ProcessContext context_;
};

}  // namespace lehr
