// Matching and listing of path patterns. A pattern is a path whose components may contain shell
// wildcards, or be `**` for any number of directories. A directory stands for all files below it.
#pragma once

#include <cstddef>
#include <string>

#include "base/files.h"
#include "base/text.h"

namespace lehr {

/// Returns the name under which `path` is stored: lexically normal, without a trailing separator,
/// and relative if it is inside the absolute `working_directory`.
std::string make_path_key(const fs::path& path, const fs::path& working_directory);

/// Whether `path` is `directory` or is below it. The comparison is lexical.
bool is_within_directory(const fs::path& path, const fs::path& directory);

bool has_wildcard(const std::string& pattern);

/// Whether one of `patterns` matches `path` or one of its parent directories.
bool matches_any_pattern(const StringList& patterns, const fs::path& path);

/// Returns the readable regular files that match `pattern` and none of `exclusions`, and stops at
/// `max_count` files. Follows symbolic links. Skips hidden files, logs, bytecode caches, virtual
/// environments and study directories, unless the pattern names them.
StringList list_pattern_files(const std::string& pattern, const StringList& exclusions,
                              const fs::path& working_directory, std::size_t max_count = SIZE_MAX);

}  // namespace lehr
