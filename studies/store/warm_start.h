// Warm start: selects the points that a new study copies from an earlier study.
#pragma once

#include <vector>

#include "studies/config/study.h"

namespace lehr {

/// Returns the parameters of up to three trials of the study in `study.warm_start_directory`: the
/// best by that study's own objective among those that are valid in `study.space`. Returns an empty
/// list if no warm start is configured. Throws FieldError if there is no such study or trial.
std::vector<Json> select_warm_start_points(const Study& study);

}  // namespace lehr
