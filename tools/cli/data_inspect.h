// `lehr data inspect`: prints the channels, statistics and classes of recordings.
#pragma once

#include "tools/cli/output.h"
#include "trainers/readers/recording_options.h"

namespace lehr {

/// Prints the result of inspect_data_path().
void execute_data_inspect(const fs::path& path, const RecordingOptions& options,
                          OutputFormat format);

}  // namespace lehr
