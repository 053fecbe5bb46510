// Expresses the trials of a dynamic study in one Space, for the importance model and the report.
#pragma once

#include "studies/store/records.h"

namespace lehr {

/// Returns a space with one parameter for each name that `trials` requested; see
/// infer_covering_space().
Space infer_analysis_space(const std::vector<Trial>& trials);

/// Gives the start value to each parameter that is active in `space`, but that a trial did not
/// request.
void fill_missing_parameters(const Space& space, std::vector<Trial>& trials);

}  // namespace lehr
