#include "studies/runner/caller_connection.h"

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/write.hpp>
#include <cstdlib>

#include "studies/analysis/json_records.h"
#include "studies/process/line_splitter.h"

namespace lehr {

struct CallerConnection::Stream {
  Stream(boost::asio::io_context& io, int socket) : descriptor(io, socket) {}

  boost::asio::posix::stream_descriptor descriptor;
  std::array<char, 1024> buffer{};
  LineSplitter splitter;
};

CallerConnection::CallerConnection(RunnerObserver& observer) : observer_(&observer) {
  const char* variable = std::getenv("LEHR_CALLER");
  if (variable == nullptr) return;
  const Json options = Json::parse(variable);
  unsetenv("LEHR_CALLER");
  socket_ = options.at("socket");
  is_synchronous_ = options.at("is_synchronous");
  if (options.contains("server_socket"))
    fork_server_ = ForkServer{options.at("server_socket"), options.at("is_in_process")};
}

CallerConnection::~CallerConnection() = default;

void CallerConnection::open_connection(boost::asio::io_context& io, const Study& study,
                                       StudyReader& reader) {
  if (socket_ < 0) return;
  stream_ = std::make_unique<Stream>(io, socket_);
  const std::vector<Trial> best_trials = reader.read_best_trials(1);
  ++unacknowledged_count_;
  send_event({{"event", "started"},
              {"finished_count", reader.count_finished()},
              {"max_trials", to_json_or_null(study.budget.max_trials)},
              {"best_value",
               best_trials.empty() ? Json() : to_json_or_null(best_trials[0].run.outcome.value)}});
  await_commands();
}

void CallerConnection::on_run_ended(const Run& run, const Json& params) {
  observer_->on_run_ended(run, params);
  if (!stream_) return;
  Json event = to_json(run);
  event["event"] = "run";
  event["number"] = run.id.trial;
  event["repeat"] = run.id.repeat;
  event["params"] = params;
  if (is_synchronous_) ++unacknowledged_count_;
  send_event(event);
}

void CallerConnection::send_event(const Json& event) {
  const std::string line = dump_json(event) + '\n';
  boost::system::error_code error;
  boost::asio::write(stream_->descriptor, boost::asio::buffer(line), error);
  if (error) request_stop();
}

void CallerConnection::await_commands() {
  const auto on_line = [this](std::string_view line) {
    if (line == "acknowledge") --unacknowledged_count_;
    if (line == "stop") request_stop();
  };
  stream_->descriptor.async_read_some(
      boost::asio::buffer(stream_->buffer),
      [this, on_line](boost::system::error_code error, std::size_t size) {
        if (error) {
          request_stop();
          return;
        }
        stream_->splitter.add_chunk({stream_->buffer.data(), size}, on_line);
        await_commands();
      });
}

}  // namespace lehr
