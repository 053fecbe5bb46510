// The HTTP server behind `lehr serve`, which shows the live report of a study.
#pragma once

#include <functional>
#include <optional>

#include "base/files.h"

namespace lehr {

/// Serves the page at / and its data at /data on the IPv4 loopback address, until SIGINT or
/// SIGTERM. Rejects connections from other users, except root. Without `port`, it uses 8470, or any
/// free port if that is in use. Calls `on_listening` once. Throws InputError if `study_directory`
/// contains no study or `port` is unavailable.
void serve_report(const fs::path& study_directory, std::optional<int> port, bool include_logs,
                  const std::function<void(const std::string& url)>& on_listening);

}  // namespace lehr
