// Infers class labels and operating conditions from the paths of recordings, for `lehr init`.
#pragma once

#include <map>
#include <vector>

#include "base/files.h"
#include "base/text.h"

namespace lehr {

/// One row of recordings.csv: cell values by column name.
using RecordingRow = std::map<std::string, std::string>;

/// Returns one row for each of the relative `paths`, with those of the columns `label`, `rig`,
/// `bearing`, `rpm` and `load` that the directory and file names provide. Appends a description of
/// each inferred column to `inferred`.
std::vector<RecordingRow> infer_from_paths(const std::vector<fs::path>& paths,
                                           StringList& inferred);

}  // namespace lehr
