// InputSet: the files, directories and globs on which the results of a user's program depend.
#pragma once

#include <chrono>
#include <map>
#include <set>
#include <string>

#include "base/field.h"
#include "studies/inputs/input_role.h"

namespace lehr {

struct Study;

/// Every path is a key as returned by make_path_key().
struct InputSet {
  using RoleMap = std::map<std::string, InputRole>;

  RoleMap files;
  RoleMap patterns;      ///< Directories and globs.
  RoleMap absent_paths;  ///< Named by the command, but missing.
  /// Where an import that is not local would have been found, had it been local.
  std::set<std::string> absent_modules;
  StringList exclusions;  ///< Patterns of the outputs, and the `!` entries of `watch`.
  StringList warnings;    ///< One for each directory that is too large to watch by default.
  std::chrono::system_clock::time_point scan_time = std::chrono::system_clock::now();
};

/// Returns the paths that `study.program` names, the scripts that those run or import, and the
/// entries of `watch` and `fingerprint.files` in the study file `root`. Throws FieldError if an
/// entry of `watch` matches nothing.
InputSet find_inputs(const Study& study, const Field& root);

/// Returns a checksum for each file, including those of the patterns, and kPatternMarker for each
/// pattern. Large data is sampled, unless `watch` names the file itself. Throws InputError.
Checksums compute_input_checksums(const InputSet& inputs, const fs::path& working_directory);

}  // namespace lehr
