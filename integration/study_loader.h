// Loads a runnable Study from a study file or a stored definition, with command-line overrides.
#pragma once

#include <optional>

#include "studies/store/records.h"

namespace lehr {

/// Values are unparsed YAML text.
struct StudyOverrides {
  std::optional<std::string> trials;
  std::optional<std::string> time;
  std::optional<std::string> workers;
  std::optional<std::string> seed;
  /// Each is `key.path=value`. A path value is relative to the current directory.
  StringList assignments;
  /// The user declares that changes to the program do not affect its results.
  bool is_same_program = false;
};

struct LoadedStudy {
  Study study;
  std::string source_text;    ///< The study file's contents; empty for a stored definition.
  StringList notes;           ///< Warnings and, for a trainer, lines on the data, split and device.
  StringList location_notes;  ///< See ProjectLocation::notes. Must be shown before any change is.
};

/// Validates everything that can be validated without running a trial, including the recordings,
/// and throws InputError. A `path` of "-" reads standard input.
LoadedStudy load_study_file(const fs::path& path, const StudyOverrides& overrides);

/// As load_study_file(), for the definition stored in `study_directory`. The working directory is
/// the one that locate_project() returns.
LoadedStudy load_stored_study(const fs::path& study_directory, const StudyOverrides& overrides);

/// Returns false if `stored` has finished and `study` has the same `budget`, `confirm`, `stop` and
/// `queue`.
bool has_remaining_work(const StudyRecord& stored, const Study& study);

}  // namespace lehr
