// An exclusive file lock that allows only one runner per study directory.
#pragma once

#include "studies/store/file_identity.h"

namespace lehr {

/// Locks `runner.lock`, which excludes runners on all machines, and the directory itself, which
/// excludes those on this machine even after that file is deleted. The kernel releases both locks
/// when their process exits, even after a crash.
class RunnerLock {
 public:
  /// Creates `directory` if needed. Throws InputError if it is not writable or already locked.
  explicit RunnerLock(const fs::path& directory);
  RunnerLock(const RunnerLock&) = delete;
  RunnerLock& operator=(const RunnerLock&) = delete;
  ~RunnerLock();

  /// Tests the lock without acquiring it, so that a reader never makes a runner fail to start.
  static bool is_held(const fs::path& directory);

  /// Creates and locks `runner.lock` again if it was deleted. Returns false if another file has
  /// replaced it, which a runner on another machine may have locked.
  bool try_renew();

 private:
  fs::path lock_path_;
  int file_descriptor_;
  int directory_descriptor_;
  std::optional<FileIdentity> file_identity_;
};

}  // namespace lehr
