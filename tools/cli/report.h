// `lehr report` and `lehr serve`: the HTML report as a file and as a live page.
#pragma once

#include <optional>

#include "base/files.h"

namespace lehr {

/// Writes the report and prints its path. An empty `output_path` selects
/// STUDY_DIRECTORY/report.html.
void execute_report(const fs::path& study_directory, const fs::path& output_path,
                    bool include_logs);

/// Prints the page's URL and serves it until SIGINT or SIGTERM.
void execute_serve(const fs::path& study_directory, std::optional<int> port, bool include_logs);

}  // namespace lehr
