// CallerConnection: the runner's socket to the program that started it, such as `lehr.tune`.
// tools/python/lehr/_runner.py implements the other end.
#pragma once

#include <memory>
#include <optional>

#include "studies/process/child_process.h"
#include "studies/runner/runner.h"

namespace lehr {

/// The caller sets the environment variable LEHR_CALLER to a JSON object:
///
///   socket          the descriptor of a stream socket
///   is_synchronous  whether jobs wait for the acknowledgement of `run` events
///   server_socket   optional: the descriptor of a ForkServer, with `is_in_process`
///
/// The runner sends one JSON line for each event: `started` once, then `run` for each committed
/// run. The caller sends the line `acknowledge` for `started` and, if `is_synchronous`, for each
/// `run`. The line `stop` calls request_stop(). Without the variable, this class only forwards to
/// another observer.
class CallerConnection final : public RunnerObserver {
 public:
  /// Removes LEHR_CALLER from the environment. `observer` must outlive this object.
  explicit CallerConnection(RunnerObserver& observer);
  CallerConnection(const CallerConnection&) = delete;
  CallerConnection& operator=(const CallerConnection&) = delete;
  ~CallerConnection() override;

  /// Sends the `started` event, and reads the caller's lines through `io`, which must outlive this
  /// object.
  void open_connection(boost::asio::io_context& io, const Study& study, StudyReader& reader);

  /// Returns nullptr if workers are started from the study's command line.
  const ForkServer* get_fork_server() const { return fork_server_ ? &*fork_server_ : nullptr; }
  bool is_synchronous() const { return is_synchronous_; }
  bool has_unacknowledged_events() const { return unacknowledged_count_ > 0; }

  /// Asks the runner to start no further job, and to return once the running jobs have ended.
  void request_stop() { is_stop_requested_ = true; }
  bool is_stop_requested() const { return is_stop_requested_; }

  void on_run_ended(const Run& run, const Json& params) override;
  void on_note(const std::string& text) override { observer_->on_note(text); }
  void on_status(const RunnerStatus& status) override { observer_->on_status(status); }

 private:
  struct Stream;

  void send_event(const Json& event);
  void await_commands();

  RunnerObserver* observer_;
  int socket_ = -1;
  std::unique_ptr<Stream> stream_;
  std::optional<ForkServer> fork_server_;
  bool is_synchronous_ = false;
  bool is_stop_requested_ = false;
  int unacknowledged_count_ = 0;
};

}  // namespace lehr
