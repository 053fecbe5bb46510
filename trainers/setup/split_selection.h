// Selects the train/validation/test split that `lehr init` writes into a new study file.
#pragma once

#include "base/json.h"
#include "trainers/setup/filename_inference.h"

namespace lehr {

/// Returns the strictest `split` section that leaves every class in every part. It groups by the
/// first usable column of rig, machine, bearing, rpm, speed, load, day and take. Failing that, if
/// `can_add_column`, it holds out whole recordings by adding a column `take` to `rows`. The last
/// resort is a split by time.
Json select_split(std::vector<RecordingRow>& rows, bool can_add_column);

}  // namespace lehr
