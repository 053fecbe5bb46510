// Whole-file I/O: size-limited reads, atomic and durable writes, and SHA-256 checksums.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>

namespace lehr {

namespace fs = std::filesystem;

/// Returns the file's contents. Throws InputError if it is unreadable or larger than `max_bytes`.
std::string read_file(const fs::path& path, std::uintmax_t max_bytes = UINTMAX_MAX);

/// Like read_file(), for UTF-8 text. Strips a byte order mark, and throws InputError on invalid
/// UTF-8 or a NUL character.
std::string read_text_file(const fs::path& path, std::uintmax_t max_bytes);

/// The permissions of a new file, before the umask is applied.
inline constexpr auto kDefaultFilePermissions = static_cast<fs::perms>(0666);

/// Creates or overwrites a file, without fsync. `permissions` applies only to a new file. Throws
/// std::system_error.
void write_file(const fs::path& path, std::string_view bytes,
                fs::perms permissions = kDefaultFilePermissions);

/// Throws InputError if `path` exists and is neither empty nor an earlier output of lehr, which has
/// `signature` in its first KiB.
void check_output_file(const fs::path& path, std::string_view signature);

/// Creates a directory and its missing parents, and syncs each new entry so that it survives a
/// power failure. Throws std::system_error.
void create_directories_synced(const fs::path& path);

/// Writes a temporary file, syncs it and renames it to `path`. After a crash at any point, `path`
/// has either its previous contents or all of `bytes`. Throws std::system_error.
void replace_file_atomically(const fs::path& path, std::string_view bytes,
                             fs::perms permissions = kDefaultFilePermissions);

/// Returns the temporary file of replace_file_atomically(), which may remain after a crash.
inline fs::path get_temporary_path(const fs::path& path) { return path.string() + ".lehr-part"; }

/// Returns `path` if it does not exist, and otherwise the first free STEM-N.EXTENSION from N = 2.
fs::path find_unused_path(const fs::path& path);

/// Returns the SHA-256 digest in lowercase hexadecimal.
std::string compute_sha256(std::string_view bytes);
/// Like compute_sha256(), for a file's contents. Throws InputError if the file is unreadable.
std::string compute_file_sha256(const fs::path& path);

/// Maps a file name to its SHA-256 digest.
using Checksums = std::map<std::string, std::string>;

}  // namespace lehr
