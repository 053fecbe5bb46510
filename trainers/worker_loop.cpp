#include "trainers/worker_loop.h"

#include <malloc.h>

#include <csignal>
#include <system_error>

#include "base/error.h"

namespace lehr {

void serve_requests(
    const WorkerConnection& connection,
    const std::function<Json(const TrialRequest&, const StepCallback&)>& handle_request) {
  // A write beyond the file size limit then throws std::system_error, which stops the study.
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
  const auto on_step = [&](const WorkerMessage& step) {
    connection.send(step);
    return parse_step_action(connection.receive().value_or(Json{{"action", "stop"}}));
  };
  while (const std::optional<Json> message = connection.receive()) {
    WorkerMessage result{.kind = WorkerMessage::Kind::done};
    try {
      result.metrics = handle_request(TrialRequest::from_json(*message), on_step);
    } catch (const std::exception& error) {
      result = {.kind = WorkerMessage::Kind::error,
                .error = error.what(),
                .is_fatal = dynamic_cast<const std::system_error*>(&error) != nullptr ||
                            dynamic_cast<const FatalError*>(&error) != nullptr,
                .is_non_finite = dynamic_cast<const NonFiniteLossError*>(&error) != nullptr};
    }
    // Return freed memory to the OS; otherwise the process keeps the largest trial's peak.
    malloc_trim(0);
    connection.send(result);
  }
}

}  // namespace lehr
