// The checksums of input files, and the markers that are stored in place of a checksum.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "base/files.h"

namespace lehr {

/// The key is a directory or glob. Each file that it contained has an entry of its own.
inline constexpr const char* kPatternMarker = "pattern";
/// The key is not an input: the trials write it or add files to it, or it is the study file.
inline constexpr const char* kOutputMarker = "output";
/// The file changed during the first trials, and no later trial has shown who wrote it.
inline constexpr const char* kUnverifiedMarker = "unverified";

bool is_marker(const std::string& checksum);

/// The fields of stat() that a write changes. All are zero if the path is not a regular file.
struct FileAttributes {
  bool exists = false;
  std::uint64_t size = 0;
  std::uint64_t inode = 0;
  std::chrono::nanoseconds write_time{};
  std::chrono::nanoseconds status_change_time{};

  bool operator==(const FileAttributes&) const = default;
};

FileAttributes read_file_metadata(const fs::path& path);

/// Returns `sampled:DIGEST:IDENTITY:WRITE_TIME`, at a cost that is independent of the file's size.
/// DIGEST covers the size and evenly spaced blocks; IDENTITY distinguishes the file from its
/// copies. Returns the plain SHA-256 of a file that is no larger than the sample. Throws
/// InputError.
std::string compute_sampled_checksum(const fs::path& path);

/// Whether the file matches `checksum`, which is a SHA-256 digest or a sampled checksum. A sampled
/// checksum also requires an unchanged modification time, unless the file is a copy.
bool matches_checksum(const fs::path& path, const std::string& checksum);

bool is_sampled_checksum(const std::string& checksum);

}  // namespace lehr
