#include "studies/process/remote_executor.h"

#include <fmt/format.h>

#include <csignal>
#include <utility>

#include "studies/process/remote_shell.h"

namespace lehr {
namespace {

constexpr int kMaxConnectAttempts = 3;
constexpr int kMaxReconnectAttempts = 10;
// The delay between attempts doubles, at most kMaxBackoffDoublings times.
constexpr int kInitialBackoffMs = 250;
constexpr int kMaxBackoffDoublings = 8;
constexpr std::size_t kMaxErrorLength = 300;

ExitStatus decode_shell_status(int shell_status) {
  const int signal_number = shell_status - kSignalStatusOffset;
  return signal_number > 0 && signal_number < NSIG ? ExitStatus{.signal = signal_number}
                                                   : ExitStatus{.code = shell_status};
}

}  // namespace

class RemoteExecutor::RemoteChannel final : public Channel {
 public:
  RemoteChannel(RemoteExecutor& executor, bool has_stdin, Handlers handlers)
      : executor_(&executor), has_stdin_(has_stdin), handlers_(std::move(handlers)) {}
  RemoteChannel(const RemoteChannel&) = delete;
  RemoteChannel& operator=(const RemoteChannel&) = delete;
  ~RemoteChannel() override {
    if (!is_active()) return;
    executor_->active_channel_ = nullptr;
    executor_->disconnect_launcher({});
  }

  /// Buffers `text` until the process has started; the shell would otherwise read it as commands.
  void send(std::string_view text) override {
    buffered_input_ += text;
    if (is_active() && has_started_) executor_->launcher_->send(std::exchange(buffered_input_, ""));
  }
  void close_stdin() override {
    if (is_active() && has_stdin_) executor_->launcher_->close_stdin();
  }
  /// The shell exits once the process has, so `on_exit` receives a `launcher_error`.
  void terminate() override {
    if (!is_active() || std::exchange(executor_->is_releasing_, true)) return;
    executor_->is_connected_ = false;
    if (has_stdin_ && has_started_) send(make_terminate_line(executor_->get_runner_id()));
    executor_->launcher_->close_stdin();
  }
  void kill() override {
    if (!is_active()) return;
    if (has_stdin_ || executor_->is_releasing_) {
      executor_->disconnect_launcher({.signal = SIGKILL});
    } else {
      executor_->launcher_->send(
          make_kill_script(executor_->get_runner_id(), executor_->started_process_count_));
    }
  }

 private:
  friend RemoteExecutor;

  bool is_active() const { return executor_->active_channel_ == this; }

  RemoteExecutor* executor_;
  bool has_stdin_;
  Handlers handlers_;
  std::string buffered_input_;
  bool has_started_ = false;
  bool is_signalled_ = false;   // Later stdout may report a partial result, so it is only logged.
  int exit_message_count_ = 0;  // One arrives on stdout and one on stderr.
};

RemoteExecutor::RemoteExecutor(ProcessContext context, StringList command_prefix,
                               fs::path working_directory, StringList removed_variables)
    : context_(context),
      launcher_spec_{std::move(command_prefix), std::move(working_directory),
                     std::move(removed_variables)} {
  launcher_spec_.arguments.emplace_back("sh");
}

void RemoteExecutor::acquire_worker() {
  if (launcher_ || Clock::now() < next_attempt_time_) return;
  last_error_.clear();
  const auto on_stderr = [this](std::string_view chunk) {
    stderr_splitter_.add_chunk(chunk, [this](std::string_view line) { on_line(line, true); });
  };
  launcher_ = std::make_unique<ChildProcess>(
      context_, launcher_spec_,
      Channel::Handlers{.on_stdout_line = [this](std::string_view line) { on_line(line, false); },
                        .on_stderr = on_stderr,
                        .on_exit = [this](const ExitStatus& status) { on_launcher_exit(status); }},
      ChildProcess::Role::launcher);
  const bool is_srun = fs::path(launcher_spec_.arguments[0]).filename() == "srun";
  launcher_->send(make_setup_script(get_runner_id(), /*signals_all_processes=*/is_srun));
}

void RemoteExecutor::release_worker() {
  if (!launcher_ || active_channel_ != nullptr || std::exchange(is_releasing_, true)) return;
  launcher_->close_stdin();
  if (!std::exchange(is_connected_, false)) launcher_->kill();
}

std::optional<std::string> RemoteExecutor::get_launch_error() const {
  const int max_attempts = has_ever_connected_ ? kMaxReconnectAttempts : kMaxConnectAttempts;
  // `last_error_` is empty while a further attempt is in progress and has printed nothing.
  if (consecutive_failure_count_ < max_attempts || last_error_.empty()) return std::nullopt;
  return last_error_;
}

std::unique_ptr<Channel> RemoteExecutor::start_process(const ProcessSpec& spec,
                                                       Channel::Handlers handlers) {
  launcher_->send(make_start_script(get_runner_id(), ++started_process_count_, spec));
  auto channel = std::make_unique<RemoteChannel>(*this, spec.has_stdin, std::move(handlers));
  active_channel_ = channel.get();
  last_error_.clear();
  return channel;
}

void RemoteExecutor::on_line(std::string_view line, bool is_stderr) {
  // A control message may follow output that lacks a final newline.
  const std::string control_prefix = get_runner_id() + ": ";
  const std::size_t control_offset = line.find(control_prefix);
  const std::string_view output = line.substr(0, control_offset);
  if (!output.empty() || control_offset == std::string_view::npos) {
    if ((is_stderr || active_channel_ == nullptr) && !trim(output).empty())
      last_error_ = trim(output).substr(0, kMaxErrorLength);
    if (active_channel_ != nullptr && active_channel_->is_signalled_) is_stderr = true;
    // The handler is copied because it may destroy the channel.
    if (active_channel_ != nullptr && is_stderr)
      std::function(active_channel_->handlers_.on_stderr)(std::string(output) + '\n');
    if (active_channel_ != nullptr && !is_stderr)
      std::function(active_channel_->handlers_.on_stdout_line)(output);
  }
  if (control_offset != std::string_view::npos && launcher_)
    on_control_message(split(trim(line.substr(control_offset + control_prefix.size())), ' '));
}

void RemoteExecutor::on_control_message(const StringList& tokens) {
  if (tokens == StringList{"ready"} && !is_releasing_) {
    is_connected_ = has_ever_connected_ = true;
    consecutive_failure_count_ = 0;
  }
  if (active_channel_ == nullptr) return;
  if (tokens == StringList{"started"}) {
    active_channel_->has_started_ = true;
    active_channel_->send("");
  }
  if (tokens == StringList{"signalled"}) active_channel_->is_signalled_ = true;
  if (tokens.size() != 2 || tokens[0] != std::to_string(started_process_count_)) return;
  if (++active_channel_->exit_message_count_ < 2) return;
  ExitStatus status = decode_shell_status(static_cast<int>(parse_number(tokens[1]).value_or(1)));
  status.last_stderr_line = last_error_;
  RemoteChannel* channel = std::exchange(active_channel_, nullptr);
  if (channel->has_stdin_) {
    release_worker();
  } else {
    launcher_->send("wait; p=\n");
  }
  std::function(channel->handlers_.on_exit)(status);
}

void RemoteExecutor::on_launcher_exit(const ExitStatus& status) {
  stderr_splitter_.flush([this](std::string_view line) { on_line(line, true); });
  last_error_ = fmt::format("{} {}{}{}", launcher_spec_.arguments[0], status.format_description(),
                            last_error_.empty() ? "" : ": ", last_error_);
  if (!is_connected_ && !is_releasing_) {
    const int doublings = std::min(consecutive_failure_count_++, kMaxBackoffDoublings);
    next_attempt_time_ = Clock::now() + std::chrono::milliseconds(kInitialBackoffMs << doublings);
  }
  disconnect_launcher({.launcher_error = last_error_});
}

void RemoteExecutor::disconnect_launcher(const ExitStatus& status) {
  launcher_.reset();
  is_connected_ = is_releasing_ = false;
  if (active_channel_ != nullptr)
    std::function(std::exchange(active_channel_, nullptr)->handlers_.on_exit)(status);
}

}  // namespace lehr
