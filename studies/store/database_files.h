// Checks and repairs of the files of an SQLite database, which SQLite itself does not make.
//
// Closing any descriptor of the database or its -shm file would release this process's locks on it,
// so these functions never open those two files if they exist.
#pragma once

#include <cstdint>

#include "base/files.h"

namespace lehr {

inline fs::path get_wal_path(const fs::path& database) { return database.string() + "-wal"; }
inline fs::path get_wal_index_path(const fs::path& database) { return database.string() + "-shm"; }

/// Returns 0 if the file does not exist.
std::uintmax_t get_size_or_zero(const fs::path& path);

/// Throws InputError if `database` is missing or empty but its write-ahead log is not. Opening the
/// database would delete that log.
void check_orphaned_wal(const fs::path& database);

/// Throws InputError if one of the database's `page_count` pages is neither complete in the file
/// nor in its write-ahead log. SQLite would read the missing bytes as zeros.
void check_database_size(const fs::path& database, std::uintmax_t page_count,
                         std::uintmax_t page_size);

/// Whether the -wal and -shm files that this process would create are writable for the owner of
/// `database`.
bool can_create_wal_files(const fs::path& database);

/// Replaces -wal and -shm files that this process cannot write, such as those that another
/// account's SQLite client left, and keeps the log's contents. The caller must hold the RunnerLock.
void reclaim_wal_files(const fs::path& database);

}  // namespace lehr
