#include "studies/process/worker_multiplexer.h"

#include <charconv>
#include <csignal>

namespace lehr {

class WorkerMultiplexer::MultiplexedChannel final : public Channel {
 public:
  MultiplexedChannel(std::shared_ptr<WorkerMultiplexer> multiplexer, int channel_id)
      : multiplexer_(std::move(multiplexer)), channel_id_(channel_id) {}
  MultiplexedChannel(const MultiplexedChannel&) = delete;
  MultiplexedChannel& operator=(const MultiplexedChannel&) = delete;
  ~MultiplexedChannel() override {
    multiplexer_->handlers_by_channel_.erase(channel_id_);
    MultiplexedChannel::send("\n");
  }

  void send(std::string_view line) override {
    if (multiplexer_->process_)
      multiplexer_->process_->send(std::to_string(channel_id_).append(" ").append(line));
  }
  void close_stdin() override {
    if (multiplexer_->process_) multiplexer_->process_->close_stdin();
  }
  void terminate() override {
    if (multiplexer_->process_) multiplexer_->process_->terminate();
  }
  void kill() override {
    // The handlers are copied because on_exit may destroy this channel.
    Handlers(multiplexer_->handlers_by_channel_.at(channel_id_)).on_exit({.signal = SIGKILL});
  }

 private:
  std::shared_ptr<WorkerMultiplexer> multiplexer_;
  int channel_id_;
};

WorkerMultiplexer::WorkerMultiplexer(Executor& executor, const ProcessSpec& spec,
                                     std::string_view setup_message, NoteHandler on_note)
    : on_note_(std::move(on_note)) {
  const auto on_stderr = [this](std::string_view chunk) {
    broadcast_event([&](const Channel::Handlers& handlers) { handlers.on_stderr(chunk); });
  };
  const auto on_exit = [this](const ExitStatus& status) {
    process_.reset();
    broadcast_event([&](const Channel::Handlers& handlers) { handlers.on_exit(status); });
  };
  process_ = executor.start_process(
      spec, {.on_stdout_line = [this](std::string_view line) { on_stdout_line(line); },
             .on_stderr = on_stderr,
             .on_exit = on_exit});
  process_->send(setup_message);
}

std::unique_ptr<Channel> WorkerMultiplexer::open_channel(Channel::Handlers handlers) {
  handlers_by_channel_[++last_channel_id_] = std::move(handlers);
  return std::make_unique<MultiplexedChannel>(shared_from_this(), last_channel_id_);
}

void WorkerMultiplexer::on_stdout_line(std::string_view line) {
  constexpr std::string_view kNotePrefix = "note ";
  int channel_id = 0;
  const char* payload = std::from_chars(line.begin(), line.end(), channel_id).ptr;
  if (line.starts_with(kNotePrefix)) {
    on_note_(std::string(line.substr(kNotePrefix.size())));
  } else if (channel_id == 0) {
    broadcast_event([&](const Channel::Handlers& handlers) { handlers.on_stdout_line(line); });
  } else if (const auto entry = handlers_by_channel_.find(channel_id);
             entry != handlers_by_channel_.end()) {
    Channel::Handlers(entry->second).on_stdout_line(trim({payload, line.end()}));
  }
}

void WorkerMultiplexer::broadcast_event(
    const std::function<void(const Channel::Handlers&)>& deliver_event) {
  // A handler may destroy its channel, and with the last channel this object.
  const auto self = shared_from_this();
  for (const auto& [channel_id, handlers] : std::map(handlers_by_channel_)) {
    if (handlers_by_channel_.contains(channel_id)) deliver_event(handlers);
  }
}

}  // namespace lehr
