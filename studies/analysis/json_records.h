// Serializes runs, trials and study status as the JSON records that docs/commands.md describes.
#pragma once

#include "studies/store/study_reader.h"

namespace lehr {

Json to_json(const Run& run);
Json to_json(const Trial& trial);

/// Adds `repeats` to the record of a trial. Also adds their `mean` if at least one is complete, and
/// its confidence `interval` if at least two are.
void add_repeats(Json& trial_record, StudyReader& reader);

/// Returns the record of the selected trial, with its test results, if the study ran to its end.
/// Otherwise returns that of the best trial so far, or null if there is none.
Json make_best_record(StudyReader& reader);

/// `best_record` is the result of make_best_record().
Json make_status_record(StudyReader& reader, const Json& best_record);

}  // namespace lehr
