// Replies to the `suggest` messages of the worker protocol.
#pragma once

#include <functional>

#include "studies/backend/job.h"

namespace lehr {

/// Returns `distribution` without the key `annotation`, which is stored but not interpreted.
Json remove_annotation(Json distribution);

/// Returns the value of a parameter that a job requests for the first time. Throws InputError.
using ValueSource = std::function<Json(const std::string& name, const Json& distribution)>;

/// Returns the reply to a request for the object `distributions`: `{"params": ...}`, or
/// `{"error": ...}` if a definition is invalid. In a dynamic study, a new name takes its value from
/// `get_value` and is recorded in `job.suggested`. In a declared space, values are those of the
/// job's request.
Json answer_suggestions(Job& job, const Json& distributions, const ValueSource& get_value);

/// Answers a job that is not a trial of the search: a repeat, a probe or a rerun. A parameter gets
/// the value in the job's request, or else a random one that depends on the job's seed. Returns
/// null unless `message` is a `suggest`.
Json answer_without_search(Job& job, const WorkerMessage& message);

}  // namespace lehr
