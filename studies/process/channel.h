// Channel: the asynchronous I/O interface to a local or remote process, and its exit status.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace lehr {

struct ExitStatus {
  int code = 0;
  int signal = 0;  ///< The terminating signal; 0 if the process exited normally.
  /// Set if the launcher ended before reporting the process's exit status.
  std::optional<std::string> launcher_error;
  /// The last line of stderr. Set only by channels that do not preserve the order of stderr and
  /// stdout, for which the last line of the merged log is not reliable.
  std::string last_stderr_line;

  bool is_success() const { return code == 0 && signal == 0 && !launcher_error; }
  /// Whether the process was ended externally (SIGKILL, SIGTERM, SIGINT, SIGHUP or a lost
  /// launcher), as opposed to failing by itself.
  bool is_interruption() const;
  /// Returns a predicate such as "exited with code 3" or "was killed by signal 11 (Segmentation
  /// fault)".
  std::string format_description() const;
};

/// Destroying a channel kills its process, and no handler is called afterwards. A handler may
/// destroy the channel.
class Channel {
 public:
  struct Handlers {
    /// Receives a line of stdout without its newline. A line longer than kMaxMessageBytes is split.
    std::function<void(std::string_view)> on_stdout_line;
    /// Receives a chunk of stderr. For a local process, stderr that was written before a line of
    /// stdout is delivered before that line.
    std::function<void(std::string_view)> on_stderr;
    /// Called last, after all output has been delivered.
    std::function<void(const ExitStatus&)> on_exit;
  };

  Channel() = default;
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  virtual ~Channel() = default;

  /// Queues `text` for stdin without blocking. Input that is unread at exit is discarded.
  virtual void send(std::string_view text) = 0;
  virtual void close_stdin() = 0;
  /// Requests termination with SIGTERM.
  virtual void terminate() = 0;
  /// Forces termination. `on_exit` is still called, possibly before this returns.
  virtual void kill() = 0;
  /// Returns the ProcessReaper tag of the process, or 0 if it is remote or shared between channels.
  virtual int get_process_tag() const { return 0; }
};

}  // namespace lehr
