#include "studies/store/storage_monitor.h"

#include <fmt/format.h>

#include "studies/store/database_files.h"
#include "studies/store/file_permissions.h"
#include "studies/store/records.h"

namespace lehr {

StorageMonitor::StorageMonitor(const fs::path& directory, Database& database, RunnerLock* lock)
    : display_directory_(directory),
      directory_(fs::absolute(directory)),
      database_path_(fs::canonical(get_database_path(directory))),
      database_(&database),
      lock_(lock),
      directory_identity_(get_file_identity(directory_)),
      database_identity_(get_file_identity(database_path_)),
      database_permissions_(fs::status(database_path_).permissions()),
      has_private_trials_(get_permission_mask(database_path_, directory_ / "trials") !=
                          fs::perms::all) {
  if (!database.is_wal_enabled()) return;
  wal_identity_ = get_file_identity(get_wal_path(database_path_));
  wal_index_identity_ = get_file_identity(get_wal_index_path(database_path_));
}

void StorageMonitor::record_sizes() {
  database_size_ = get_size_or_zero(database_path_);
  wal_size_ = wal_identity_ ? get_size_or_zero(get_wal_path(database_path_)) : 0;
  data_version_ = read_data_version();
}

std::int64_t StorageMonitor::read_data_version() {
  return database_->run_statement("PRAGMA data_version").rows.at(0)[0];
}

void StorageMonitor::check_files() {
  if (get_file_identity(directory_) != directory_identity_) {
    database_->abandon_file();
    throw StorageLostError(fmt::format(
        "the study directory {} was deleted, moved or replaced while the study was running",
        display_directory_.string()));
  }
  check_database_file();
  if (wal_identity_) check_wal_files();
  if (lock_ != nullptr && !lock_->try_renew()) {
    database_->abandon_file();
    throw StorageLostError(
        fmt::format("{} was replaced while the study was running, so another runner may hold it",
                    (display_directory_ / "runner.lock").string()));
  }
  // Trials would create a deleted directory again, with the default permissions.
  const fs::path trials_directory = directory_ / "trials";
  if (has_private_trials_ && !fs::exists(trials_directory))
    restrict_directory(trials_directory, database_path_);
}

void StorageMonitor::check_database_file() {
  const std::string name = get_database_path(display_directory_).string();
  if (get_file_identity(database_path_) != database_identity_) {
    throw StorageLostError(name + " was deleted or replaced while the study was running" +
                           save_recovered_copy());
  }
  if (get_size_or_zero(database_path_) < database_size_) {
    database_->abandon_file();
    throw StorageLostError(name + " was truncated while the study was running");
  }
}

void StorageMonitor::check_wal_files() {
  const fs::path wal_path = get_wal_path(database_path_);
  const bool is_same_file = get_file_identity(wal_path) == wal_identity_;
  const std::string name = get_database_path(display_directory_).string();
  // Another client's checkpoint also truncates the log, and changes the data version.
  if (is_same_file && get_size_or_zero(wal_path) < wal_size_ &&
      read_data_version() == data_version_) {
    database_->abandon_file();
    throw StorageLostError(name + "-wal was truncated while the study was running");
  }
  if (is_same_file && get_file_identity(get_wal_index_path(database_path_)) == wal_index_identity_)
    return;
  database_->abandon_file();
  database_->execute_script("PRAGMA wal_checkpoint(TRUNCATE)");
  throw StorageLostError(
      fmt::format("{}-{} was deleted or replaced while the study was running; the finished trials "
                  "are saved, and the study can be resumed",
                  name, is_same_file ? "shm" : "wal"));
}

std::string StorageMonitor::save_recovered_copy() try {
  database_->abandon_file();
  const fs::path copy_path = find_unused_path(directory_ / "study-recovered.db");
  write_file(copy_path, "", database_permissions_);
  database_->save_copy(copy_path);
  // SQLite would apply this log to the next file that is named study.db, and corrupt it.
  if (wal_identity_ && get_file_identity(get_wal_path(database_path_)) == wal_identity_) {
    fs::remove(get_wal_path(database_path_));
    fs::remove(get_wal_index_path(database_path_));
  }
  return fmt::format("; the finished trials are saved in {}. Rename it to study.db to resume",
                     (display_directory_ / copy_path.filename()).string());
} catch (const std::exception& error) {
  return fmt::format("; the finished trials could not be saved: {}", error.what());
}

}  // namespace lehr
