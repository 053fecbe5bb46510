// An SQLite VFS for fault injection: it fails chosen operations and simulates power loss.
#pragma once

#include <sqlite3.h>

#include <functional>
#include <map>
#include <vector>

#include "base/files.h"
#include "base/random.h"

namespace lehr {

/// The default VFS during its lifetime. Syncs are tracked, but not forwarded to the real disk.
class FaultInjectionVfs {
 public:
  FaultInjectionVfs();
  FaultInjectionVfs(const FaultInjectionVfs&) = delete;
  FaultInjectionVfs& operator=(const FaultInjectionVfs&) = delete;
  ~FaultInjectionVfs();

  /// Called before each write, truncate and sync. A result other than SQLITE_OK fails the operation
  /// with that code.
  std::function<int()> before_operation = [] { return SQLITE_OK; };

  /// Writes the files to `output_directory` as a power loss at this point would leave them: all
  /// synced data, plus each unsynced write or deletion with `persist_probability`.
  void simulate_power_loss(const fs::path& output_directory, double persist_probability,
                           Random& random) const;

 private:
  using PendingWrite = std::function<void(std::string& bytes)>;
  struct FileState {
    std::string synced_bytes;
    std::vector<PendingWrite> pending_writes;
    bool is_deleted = false;
  };
  struct FileHandle {
    std::string name;
    const sqlite3_io_methods* real_methods = nullptr;
    sqlite3_io_methods methods{};
  };

  static int on_open(sqlite3_vfs* vfs, const char* name, sqlite3_file* file, int flags,
                     int* output_flags);
  static int on_delete(sqlite3_vfs* vfs, const char* name, int should_sync);
  static int on_write(sqlite3_file* file, const void* data, int size, sqlite3_int64 offset);
  static int on_truncate(sqlite3_file* file, sqlite3_int64 size);
  static int on_sync(sqlite3_file* file, int flags);

  sqlite3_vfs* real_vfs_ = sqlite3_vfs_find(nullptr);
  sqlite3_vfs vfs_ = *real_vfs_;
  std::map<sqlite3_file*, FileHandle> handles_;
  std::map<std::string, FileState> files_;
};

}  // namespace lehr
