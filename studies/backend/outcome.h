// Converts the metrics that a run reported into its Outcome, and reads metrics from a result file.
#pragma once

#include "studies/store/records.h"

namespace lehr {

/// Whether an objective or a limit of `study` reads the entry `name` of `metrics`.
bool is_required_metric(const Study& study, const std::string& name, const Json& metrics);

/// Returns reported metrics as a flat object. The keys of nested objects are joined with dots, and
/// the items of an array are the objectives, in order. Any other value is the primary objective.
Json normalize_metrics(const Study& study, Json metrics);

/// Returns the largest of the metrics with kConstraintPrefix, on the scale of
/// MetricLimit::compute_violation(), or std::nullopt if there is none.
std::optional<double> compute_constraint_violation(const Json& metrics);

/// Returns a failed outcome (`missing_metric`, `non_finite` or `invalid_output`) unless every
/// required metric is a finite number or the text of one. Otherwise the outcome is complete, with
/// the code `limit_violated` if it violates a limit.
Outcome make_outcome(const Study& study, const Json& reported_metrics);

/// Reads a file of at most 16 MiB that holds either a JSON object, whose nested keys are joined
/// with dots, or a single number, which becomes the primary objective. Returns the numbers, and the
/// required metrics whatever their type. Throws InputError.
Json read_metrics_file(const fs::path& path, const Study& study);

}  // namespace lehr
