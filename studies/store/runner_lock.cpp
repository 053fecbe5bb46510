#include "studies/store/runner_lock.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <system_error>
#include <thread>
#include <utility>

#include "base/error.h"

namespace lehr {
namespace {

constexpr int kMaxAttempts = 30;
constexpr std::chrono::milliseconds kRetryInterval{10};

fs::path get_lock_path(const fs::path& directory) { return directory / "runner.lock"; }

int open_lock_file(const fs::path& directory) try {
  create_directories_synced(directory);
  const int descriptor = open(get_lock_path(directory).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0) throw std::system_error(errno, std::generic_category());
  return descriptor;
} catch (const std::system_error& error) {
  throw InputError(
      fmt::format("cannot write to {}: {}", directory.string(), error.code().message()));
}

/// `type` is F_RDLCK or F_WRLCK. Sets errno on failure.
bool try_lock_descriptor(int descriptor, short type) {
  struct flock request{.l_type = type};
  return fcntl(descriptor, F_OFD_SETLK, &request) == 0;
}

bool is_path_locked(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  struct flock request{.l_type = F_WRLCK};
  const bool is_locked = fcntl(descriptor, F_OFD_GETLK, &request) == 0 && request.l_type != F_UNLCK;
  close(descriptor);
  return is_locked;
}

/// Returns the descriptor of the locked `runner.lock`, or -1 if another runner has the study.
int try_acquire_lock_file(const fs::path& directory) {
  // Tested first, so that a refused runner does not replace a deleted lock file.
  if (is_path_locked(directory)) return -1;
  const int descriptor = open_lock_file(directory);
  if (try_lock_descriptor(descriptor, F_WRLCK)) return descriptor;
  const int error = errno;
  close(descriptor);
  if (error == EAGAIN || error == EACCES) return -1;
  throw std::system_error(error, std::generic_category(), "cannot lock " + directory.string());
}

int acquire_lock_file(const fs::path& directory) {
  // A runner that was just killed, or a child that it was forking, can hold the lock briefly.
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    if (const int descriptor = try_acquire_lock_file(directory); descriptor >= 0) return descriptor;
    std::this_thread::sleep_for(kRetryInterval);
  }
  throw InputError(
      fmt::format("another lehr process is already running the study in {}", directory.string()));
}

}  // namespace

RunnerLock::RunnerLock(const fs::path& directory)
    : lock_path_(fs::absolute(get_lock_path(directory))),
      file_descriptor_(acquire_lock_file(directory)),
      directory_descriptor_(open(directory.c_str(), O_RDONLY | O_CLOEXEC)),
      file_identity_(get_file_identity(lock_path_)) {
  // A directory cannot be opened for writing, so its lock is a shared one. If the file system does
  // not support it, try_renew() still detects a second runner.
  try_lock_descriptor(directory_descriptor_, F_RDLCK);
}

RunnerLock::~RunnerLock() {
  close(directory_descriptor_);
  close(file_descriptor_);
}

bool RunnerLock::is_held(const fs::path& directory) {
  return is_path_locked(get_lock_path(directory)) || is_path_locked(directory);
}

bool RunnerLock::try_renew() {
  if (get_file_identity(lock_path_) == file_identity_) return true;
  const int descriptor = open(lock_path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) return false;
  close(std::exchange(file_descriptor_, descriptor));
  file_identity_ = get_file_identity(lock_path_);
  return try_lock_descriptor(descriptor, F_WRLCK);
}

}  // namespace lehr
