// Converts a stored trial to a changed search space.
#pragma once

#include "studies/store/study_change.h"

namespace lehr {

/// Expresses a trial of the `stored` definition in the search space of `study`, or excludes it.
/// Both search spaces must be declared.
StudyChange::TrialUpdate migrate_trial(const Trial& trial, const Field& stored, const Study& study);

}  // namespace lehr
