// Resumable HTTP download of one file with a known SHA-256 checksum.
#pragma once

#include <functional>
#include <stdexcept>

#include "base/files.h"

namespace lehr {

/// The server sent no HTTP response, so other downloads from it would fail too.
class ConnectionError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct DownloadOptions {
  /// The file of trusted CA certificates; empty for libcurl's default.
  fs::path ca_bundle;
  /// Receives the number of bytes downloaded so far. May be empty.
  std::function<void(double byte_count)> on_progress;
};

/// Downloads `url` to get_temporary_path(path), resuming that file if it exists, and renames it to
/// `path` once its checksum equals `sha256`. Returns false without a request if `path` already has
/// that checksum. Throws ConnectionError or std::runtime_error after four failed attempts, and at
/// once on HTTP status 403 or 404 or if `path` exists with another checksum. Throws
/// std::system_error if a write fails.
bool download_file(const std::string& url, const fs::path& path, const std::string& sha256,
                   const DownloadOptions& options);

}  // namespace lehr
