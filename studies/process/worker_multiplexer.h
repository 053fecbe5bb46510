// WorkerMultiplexer: serves all workers of one GPU from a single process, because separate
// processes are time-sliced on a GPU instead of running concurrently.
#pragma once

#include <map>

#include "studies/process/executor.h"

namespace lehr {

/// Each channel behaves like a separate worker process. The protocol on the process's pipes is:
/// - The first input line is the setup message, {"setup": ..., "gpu": INDEX}.
/// - Every later line, in both directions, starts with a channel ID (from 1) and a space. An input
///   line with only the ID closes that channel.
/// - The output line "note TEXT" is a message for the user.
/// - Any other output line, stderr and the exit status are broadcast to all channels.
///
/// Must be owned by a std::shared_ptr.
class WorkerMultiplexer : public std::enable_shared_from_this<WorkerMultiplexer> {
 public:
  using NoteHandler = std::function<void(const std::string& text)>;

  /// Throws std::exception if the process cannot be started.
  WorkerMultiplexer(Executor& executor, const ProcessSpec& spec, std::string_view setup_message,
                    NoteHandler on_note);

  bool has_exited() const { return process_ == nullptr; }

  /// The channel keeps the multiplexer alive. Its terminate() and close_stdin() act on the whole
  /// process; its kill() only reports an exit on that channel and leaves the process running.
  std::unique_ptr<Channel> open_channel(Channel::Handlers handlers);

 private:
  class MultiplexedChannel;

  void on_stdout_line(std::string_view line);
  void broadcast_event(const std::function<void(const Channel::Handlers&)>& deliver_event);

  NoteHandler on_note_;
  std::unique_ptr<Channel> process_;
  std::map<int, Channel::Handlers> handlers_by_channel_;
  int last_channel_id_ = 0;
};

/// Keyed by GPU index.
using MultiplexerMap = std::map<int, std::shared_ptr<WorkerMultiplexer>>;

}  // namespace lehr
