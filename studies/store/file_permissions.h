// Keeps the files that contain a study's definition no more readable than their source.
#pragma once

#include "base/files.h"

namespace lehr {

/// Returns the permission bits that the file or directory `target` may have, so that every account
/// that can read it can also read `source`. `target` need not exist, but its parent must.
fs::perms get_permission_mask(const fs::path& source, const fs::path& target);

/// Clears the permission bits of `path` that are not in `mask`, if `path` exists. Throws
/// std::system_error.
void restrict_permissions(const fs::path& path, fs::perms mask);

/// Closes `directory` to the accounts that cannot read `source`, which covers every file that a
/// trial writes there. Creates it only if it needs this restriction. Throws std::system_error.
void restrict_directory(const fs::path& directory, const fs::path& source);

}  // namespace lehr
