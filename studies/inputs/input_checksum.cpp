#include "studies/inputs/input_checksum.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <fstream>

#include "base/error.h"
#include "base/text.h"

namespace lehr {
namespace {

constexpr std::uint64_t kSampleBlockCount = 16;
constexpr std::uint64_t kSampleBlockBytes = 4096;

std::chrono::nanoseconds to_nanoseconds(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// Includes the creation time, because the inode number of a deleted file is reused.
std::string format_file_identity(const fs::path& path) {
  struct statx status{};
  statx(AT_FDCWD, path.c_str(), 0, STATX_INO | STATX_BTIME, &status);
  return fmt::format("{}-{}.{}", std::uint64_t{status.stx_ino},
                     std::int64_t{status.stx_btime.tv_sec}, status.stx_btime.tv_nsec);
}

}  // namespace

bool is_marker(const std::string& checksum) {
  return checksum == kPatternMarker || checksum == kOutputMarker || checksum == kUnverifiedMarker;
}

FileAttributes read_file_metadata(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return {.exists = true,
          .size = static_cast<std::uint64_t>(status.st_size),
          .inode = status.st_ino,
          .write_time = to_nanoseconds(status.st_mtim),
          .status_change_time = to_nanoseconds(status.st_ctim)};
}

std::string compute_sampled_checksum(const fs::path& path) {
  const FileAttributes metadata = read_file_metadata(path);
  if (metadata.size <= kSampleBlockCount * kSampleBlockBytes) return compute_file_sha256(path);
  std::string sample = std::to_string(metadata.size);
  std::ifstream file(path, std::ios::binary);
  std::string block(kSampleBlockBytes, '\0');
  for (std::uint64_t i = 0; i < kSampleBlockCount; ++i) {
    const std::uint64_t offset = (metadata.size - kSampleBlockBytes) * i / (kSampleBlockCount - 1);
    if (!file.seekg(static_cast<std::streamoff>(offset)).read(block.data(), std::ssize(block)))
      throw InputError(fmt::format("{}: cannot read at offset {}", path.string(), offset));
    sample += block;
  }
  return fmt::format("sampled:{}:{}:{}", compute_sha256(sample), format_file_identity(path),
                     metadata.write_time.count());
}

bool matches_checksum(const fs::path& path, const std::string& checksum) try {
  if (!read_file_metadata(path).exists) return false;
  if (!is_sampled_checksum(checksum)) return compute_file_sha256(path) == checksum;
  const StringList expected = split(checksum, ':');
  const StringList actual = split(compute_sampled_checksum(path), ':');
  if (expected.size() != 4 || actual.size() != 4 || actual[1] != expected[1]) return false;
  return actual[2] != expected[2] || actual[3] == expected[3];
} catch (const InputError&) {
  return false;
}

bool is_sampled_checksum(const std::string& checksum) { return checksum.starts_with("sampled:"); }

}  // namespace lehr
