// Identifies a file independently of its path, to detect that it was deleted or replaced.
#pragma once

#include <sys/stat.h>

#include <optional>

#include "base/files.h"

namespace lehr {

/// Unique only while the file is open, because the inode number of a deleted file is reused.
struct FileIdentity {
  dev_t device = 0;
  ino_t inode = 0;

  bool operator==(const FileIdentity&) const = default;
};

/// Returns std::nullopt if `path` does not exist.
inline std::optional<FileIdentity> get_file_identity(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileIdentity{status.st_dev, status.st_ino};
}

}  // namespace lehr
