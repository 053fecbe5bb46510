#include "tests/studies/fault_injection_vfs.h"

#include <utility>

namespace lehr {
namespace {

FaultInjectionVfs* active_vfs = nullptr;

}  // namespace

FaultInjectionVfs::FaultInjectionVfs() {
  active_vfs = this;
  vfs_.zName = "fault_injection";
  vfs_.xOpen = on_open;
  vfs_.xDelete = on_delete;
  sqlite3_vfs_register(&vfs_, 1);
}

FaultInjectionVfs::~FaultInjectionVfs() {
  sqlite3_vfs_unregister(&vfs_);
  sqlite3_vfs_register(real_vfs_, 1);
}

int FaultInjectionVfs::on_open(sqlite3_vfs* /*vfs*/, const char* name, sqlite3_file* file,
                               int flags, int* output_flags) {
  sqlite3_vfs* real_vfs = active_vfs->real_vfs_;
  const int code = real_vfs->xOpen(real_vfs, name, file, flags, output_flags);
  if (code != SQLITE_OK || name == nullptr) return code;
  FileHandle& handle = active_vfs->handles_[file] = {name, file->pMethods, *file->pMethods};
  handle.methods.xWrite = on_write;
  handle.methods.xTruncate = on_truncate;
  handle.methods.xSync = on_sync;
  file->pMethods = &handle.methods;
  if (FileState& state = active_vfs->files_[name]; std::exchange(state.is_deleted, false))
    state.pending_writes.emplace_back([](std::string& bytes) { bytes.clear(); });
  return code;
}

int FaultInjectionVfs::on_delete(sqlite3_vfs* /*vfs*/, const char* name, int should_sync) {
  active_vfs->files_[name].is_deleted = true;
  if (should_sync != 0) active_vfs->files_.erase(name);
  return active_vfs->real_vfs_->xDelete(active_vfs->real_vfs_, name, 0);
}

int FaultInjectionVfs::on_write(sqlite3_file* file, const void* data, int size,
                                sqlite3_int64 offset) {
  if (const int code = active_vfs->before_operation(); code != SQLITE_OK) return code;
  const FileHandle& handle = active_vfs->handles_.at(file);
  active_vfs->files_[handle.name].pending_writes.emplace_back(
      [offset, chunk = std::string(static_cast<const char*>(data), size)](std::string& bytes) {
        bytes.resize(std::max<std::size_t>(bytes.size(), offset + chunk.size()));
        bytes.replace(offset, chunk.size(), chunk);
      });
  return handle.real_methods->xWrite(file, data, size, offset);
}

int FaultInjectionVfs::on_truncate(sqlite3_file* file, sqlite3_int64 size) {
  if (const int code = active_vfs->before_operation(); code != SQLITE_OK) return code;
  const FileHandle& handle = active_vfs->handles_.at(file);
  active_vfs->files_[handle.name].pending_writes.emplace_back(
      [size](std::string& bytes) { bytes.resize(size); });
  return handle.real_methods->xTruncate(file, size);
}

int FaultInjectionVfs::on_sync(sqlite3_file* file, int /*flags*/) {
  if (const int code = active_vfs->before_operation(); code != SQLITE_OK) return code;
  FileState& state = active_vfs->files_[active_vfs->handles_.at(file).name];
  for (const PendingWrite& apply_write : std::exchange(state.pending_writes, {}))
    apply_write(state.synced_bytes);
  return SQLITE_OK;
}

void FaultInjectionVfs::simulate_power_loss(const fs::path& output_directory,
                                            double persist_probability, Random& random) const {
  fs::create_directories(output_directory);
  for (const auto& [name, state] : files_) {
    std::string bytes = state.synced_bytes;
    for (const PendingWrite& apply_write : state.pending_writes) {
      if (random.sample_bernoulli(persist_probability)) apply_write(bytes);
    }
    if (!state.is_deleted || !random.sample_bernoulli(persist_probability))
      write_file(output_directory / fs::path(name).filename(), bytes);
  }
}

}  // namespace lehr
