// Compatibility check for resuming a stored study with a changed definition or changed files.
#pragma once

#include "studies/store/study_reader.h"

namespace lehr {

/// A change makes the stored trials incomparable with new ones. The message lists the differences.
/// It names no remedy, because that depends on the interface: command line, Python or C++.
class IncompatibleStudyError : public InputError {
 public:
  IncompatibleStudyError(fs::path directory, const StringList& differences,
                         bool is_program_change_only);

  const fs::path& get_directory() const { return directory_; }
  /// Whether `is_same_program` would have made the change acceptable.
  bool is_program_change_only() const { return is_program_change_only_; }

 private:
  fs::path directory_;
  bool is_program_change_only_;
};

/// An accepted change, and its effect on the stored trials.
struct StudyChange {
  /// The new values of a stored trial.
  struct TrialUpdate {
    int trial = 0;
    Json params;
    std::optional<Exclusion> exclusion;
  };

  /// One line per difference, then the number of included and excluded trials. Empty unless the
  /// search space, the program or the optimizer has changed.
  StringList descriptions;
  std::vector<TrialUpdate> trial_updates;  ///< Only for the trials whose values change.
  /// Stored after Study::checksums, which they override. An empty value deletes the entry.
  Checksums checksum_updates;
};

/// Compares the stored study with `study`. Settings that do not affect results, the optimizer, the
/// search space and its constraints may change. The program may change if no trial has completed or
/// been pruned, or if the user asserts `is_same_program`. Throws IncompatibleStudyError on any
/// other difference.
StudyChange compute_study_change(StudyReader& stored, const Study& study, bool is_same_program);

}  // namespace lehr
