// Builds the JSON data that the report page's script displays.
#pragma once

#include "studies/store/study_reader.h"

namespace lehr {

/// The result contains no `env` value, and contains program output only if `include_logs`; see
/// DisclosurePolicy. Its size is bounded: curves and logs are sampled in a study of more than 400
/// trials, and the trial table once it would exceed 3 million cells.
Json build_report_data(StudyReader& reader, bool include_logs);

}  // namespace lehr
