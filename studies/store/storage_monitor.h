// StorageMonitor: detects that the files of a running study were deleted, replaced or truncated.
#pragma once

#include "studies/store/database.h"
#include "studies/store/runner_lock.h"

namespace lehr {

/// SQLite keeps writing to a file that was deleted, so its commits would succeed and be lost.
class StorageMonitor {
 public:
  /// Records the current state of the files of `database`, which is open in `directory`. `database`
  /// and `lock`, which may be null, must outlive the monitor.
  StorageMonitor(const fs::path& directory, Database& database, RunnerLock* lock);

  /// Makes a few stat calls. If a file is no longer the one that was opened, rolls back the open
  /// transaction, saves the committed trials if possible, and throws StorageLostError.
  void check_files();
  /// Must be called after each commit, which can extend the files.
  void record_sizes();

 private:
  void check_database_file();
  void check_wal_files();
  std::int64_t read_data_version();
  /// Returns the end of an error message, which says where the trials are.
  std::string save_recovered_copy();

  fs::path display_directory_;  // As the user gave it.
  fs::path directory_;          // Absolute, since a Tuner's process can change its directory.
  fs::path database_path_;
  Database* database_;
  RunnerLock* lock_;
  std::optional<FileIdentity> directory_identity_;
  std::optional<FileIdentity> database_identity_;
  std::optional<FileIdentity> wal_identity_;  // Not set with a rollback journal.
  std::optional<FileIdentity> wal_index_identity_;
  std::uintmax_t database_size_ = 0;
  std::uintmax_t wal_size_ = 0;
  std::int64_t data_version_ = 0;
  fs::perms database_permissions_;
  bool has_private_trials_;
};

}  // namespace lehr
