// Compares the inputs of a user's program with the checksums of a stored study.
#pragma once

#include "studies/store/records.h"

namespace lehr {

struct InputChanges {
  StringList descriptions;     ///< For example "model.py has changed".
  Checksums checksum_updates;  ///< See StudyChange::checksum_updates.
};

/// A path that the stored study did not watch is no change, unless it was added to a directory or
/// glob that it did watch. Neither is a path that the trials write, or that is no longer watched.
InputChanges find_input_changes(const StudyRecord& stored, const Checksums& stored_checksums,
                                const Study& study);

}  // namespace lehr
