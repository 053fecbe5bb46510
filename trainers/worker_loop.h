// The built-in trainer's side of the worker protocol: the loop that serves trial requests.
#pragma once

#include <functional>
#include <optional>
#include <stdexcept>

#include "studies/protocol/protocol.h"

namespace lehr {

/// The loss became NaN or infinite. Reported with the protocol's error code "non_finite".
class NonFiniteLossError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Reports an epoch's metrics, and returns the runner's decision to continue or stop.
using StepCallback = std::function<StepAction(const WorkerMessage&)>;

/// The message channel between the runner and one worker slot.
struct WorkerConnection {
  /// Returns `std::nullopt` at the end of the input.
  std::function<std::optional<Json>()> receive;
  std::function<void(const WorkerMessage&)> send;
};

/// Passes each request to `handle_request` and sends the result, until the input ends. An exception
/// fails only its request, except that FatalError and std::system_error (such as a full disk) are
/// reported as fatal and abort the study.
void serve_requests(
    const WorkerConnection& connection,
    const std::function<Json(const TrialRequest&, const StepCallback&)>& handle_request);

/// Returns an error message that aborts the study.
inline WorkerMessage make_fatal_message(const std::exception& error) {
  return {.kind = WorkerMessage::Kind::error, .error = error.what(), .is_fatal = true};
}

}  // namespace lehr
