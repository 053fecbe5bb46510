// Infers the rows of recordings.csv from the paths and metadata of recordings, for `lehr init`.
#pragma once

#include "trainers/readers/recording_options.h"
#include "trainers/setup/filename_inference.h"

namespace lehr {

/// Messages for the user.
struct InferenceNotes {
  StringList inferred;  ///< What was inferred, and from where.
  StringList missing;   ///< Skipped files, and values that the user must supply.
};

/// Returns one row for each readable recording under `directory`, and appends to `notes`. A sample
/// rate or rpm in a file's path or metadata takes precedence over `options`. Throws InputError if
/// no recording is readable.
std::vector<RecordingRow> scan_directory(const fs::path& directory, const RecordingOptions& options,
                                         InferenceNotes& notes);

/// Returns the contents of recordings.csv. The columns file, label and sample_rate come first.
std::string format_recording_table(const std::vector<RecordingRow>& rows);

}  // namespace lehr
