// Executor: the interface that starts a process, locally or through a launcher such as ssh or srun.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/files.h"
#include "base/text.h"
#include "studies/process/channel.h"

namespace lehr {

struct ProcessSpec {
  StringList arguments;  ///< The first is the executable; see find_program().
  fs::path working_directory;
  /// `NAME=value` entries added to the inherited environment. The last entry for a name wins.
  /// For a local process, an entry without `=` removes the variable.
  StringList environment;
  bool has_stdin = true;  ///< If false, the process reads end-of-file at once.
  /// If true, stderr is the same pipe as stdout, which preserves the order of their writes.
  bool merges_stderr = false;
};

/// Runs the processes of one worker, one at a time. The default implementations describe an
/// executor that is always ready and holds no resources.
class Executor {
 public:
  Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  /// Whether start_process() may be called.
  virtual bool is_ready() const { return true; }
  /// Starts connecting or allocating, asynchronously. Does nothing if that is in progress or done.
  virtual void acquire_worker() {}
  /// Releases the connection or allocation that acquire_worker() obtained.
  virtual void release_worker() {}
  /// Whether the executor's launcher process is alive.
  virtual bool has_process() const { return false; }
  /// Returns the launcher's last error once consecutive start failures reach the retry limit,
  /// otherwise std::nullopt.
  virtual std::optional<std::string> get_launch_error() const { return std::nullopt; }

  /// Requires is_ready(). The executor must outlive the channel. Throws std::exception if the
  /// process cannot be started.
  virtual std::unique_ptr<Channel> start_process(const ProcessSpec& spec,
                                                 Channel::Handlers handlers) = 0;
};

}  // namespace lehr
