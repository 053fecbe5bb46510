#include "studies/store/file_permissions.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace lehr {
namespace {

/// Returns the group of `path`, or the group that a new file at `path` would have.
gid_t get_group_id(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0) return status.st_gid;
  const bool is_inherited =
      stat(path.parent_path().c_str(), &status) == 0 && (status.st_mode & S_ISGID) != 0;
  return is_inherited ? status.st_gid : getegid();
}

/// Returns the mask for a file of group `group_id` that admits only the accounts to which `path`
/// grants `other_bit`, which is S_IROTH or S_IXOTH, or the same permission for its group.
fs::perms get_access_mask(const fs::path& path, mode_t other_bit, gid_t group_id) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || (status.st_mode & (other_bit << 3U)) == 0)
    return fs::perms::owner_all;
  if ((status.st_mode & other_bit) != 0) return fs::perms::all;
  return status.st_gid == group_id ? ~fs::perms::others_all & fs::perms::all : fs::perms::owner_all;
}

}  // namespace

fs::perms get_permission_mask(const fs::path& source, const fs::path& target) {
  std::error_code error;
  const fs::path source_path = fs::canonical(source, error);
  if (error) return fs::perms::owner_all;
  const fs::path target_path = fs::weakly_canonical(fs::absolute(target));
  const gid_t group_id = get_group_id(target_path);
  fs::perms mask = get_access_mask(source_path, S_IROTH, group_id);
  // A directory that contains both paths restricts both equally.
  for (fs::path directory = source_path.parent_path();
       *target_path.lexically_relative(directory).begin() == "..";
       directory = directory.parent_path())
    mask &= get_access_mask(directory, S_IXOTH, group_id);
  return mask;
}

void restrict_permissions(const fs::path& path, fs::perms mask) {
  std::error_code error;
  const fs::perms excess = fs::status(path, error).permissions() & fs::perms::all & ~mask;
  if (error || excess == fs::perms::none) return;
  fs::permissions(path, excess, fs::perm_options::remove, error);
  // Only the owner may change the mode, and file systems such as FAT have none.
  if (error && error != std::errc::operation_not_permitted && error != std::errc::not_supported)
    throw std::system_error(error, "cannot restrict the permissions of " + path.string());
}

void restrict_directory(const fs::path& directory, const fs::path& source) {
  const fs::perms mask = get_permission_mask(source, directory);
  if (mask == fs::perms::all) return;
  if (mkdir(directory.c_str(), static_cast<mode_t>(mask)) != 0 && errno != EEXIST)
    throw std::system_error(errno, std::generic_category(), "cannot create " + directory.string());
  restrict_permissions(directory, mask);
}

}  // namespace lehr
