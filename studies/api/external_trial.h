// Parses the record of a finished trial that ran outside the study; see Tuner::add_trial().
#pragma once

#include "studies/store/records.h"

namespace lehr {

struct ExternalTrial {
  Trial trial;  ///< Without a number, a seed and `start_seconds`.
  std::vector<Step> steps;
  std::optional<double> start_time;  ///< A Unix time in seconds.
};

/// Throws FieldError. The parameters are not checked against the search space.
ExternalTrial parse_external_trial(const Study& study, const Field& record);

}  // namespace lehr
