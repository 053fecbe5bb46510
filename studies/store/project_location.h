// Finds the working directory of a stored study whose project or study directory has been copied or
// moved.
#pragma once

#include "studies/store/study_reader.h"

namespace lehr {

struct ProjectLocation {
  /// Canonical. It is the stored directory, which may be missing, if no other one qualifies.
  fs::path working_directory;
  Json definition;   ///< The stored definition, after relocate_definition().
  StringList notes;  ///< For the user; empty if the choice of directory is evident.
};

/// Prefers the copy of the project that contains the study directory, then the stored working
/// directory, then the current directory. A directory is a copy if it has the study's files.
ProjectLocation locate_project(StudyReader& reader);

/// Returns the stored definition with its absolute paths into the stored working directory pointing
/// into `working_directory`, where that has the file. An argument of a user's command is replaced
/// only if its file is missing, because `lehr run` would use it as it is.
Json relocate_definition(const StudyRecord& stored, const fs::path& working_directory);

/// Replaces the prefix `from` of the paths in the strings of `tree` with `to`.
Json replace_path_prefix(Json tree, const fs::path& from, const fs::path& to);

}  // namespace lehr
