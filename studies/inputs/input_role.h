// Estimates from its name and its option whether a path in a command is read or written.
#pragma once

#include <cstdint>
#include <string>

#include "base/files.h"

namespace lehr {

/// In increasing order of confidence that the trials only read the path. FileChangeDetector decides
/// the three intermediate cases by observing the first trials.
enum class InputRole : std::uint8_t {
  output,         ///< Never watched.
  likely_output,  ///< For example a checkpoint or a cache, which only some trials may write.
  unknown,
  likely_input,  ///< For example a config file, a data set or an imported module.
  declared,      ///< A script of the command, the `config` template, or an entry of `watch`.
};

/// `option` is the option, key or variable whose value `path` is, or empty.
InputRole classify_path(const std::string& option, const fs::path& path);

/// Returns the role of `file`, which belongs to a directory or glob of `pattern_role`.
InputRole classify_pattern_file(InputRole pattern_role, const fs::path& file);

/// Whether `path` has the extension of a scripting language.
bool is_script_path(const fs::path& path);

}  // namespace lehr
