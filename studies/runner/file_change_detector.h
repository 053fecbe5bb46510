// FileChangeDetector: keeps a running study from mixing the results of different versions of its
// inputs, and learns which of the paths that the command names are written by the trials.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "studies/inputs/input_checksum.h"
#include "studies/inputs/input_set.h"
#include "studies/store/redactor.h"
#include "studies/store/study_store.h"

namespace lehr {

/// The kernel does not report which process wrote a file, so a write is attributed from the file's
/// InputRole and from whether the file is verified: unmodified during a whole successful run.
///
/// | role            | written while unverified | written when verified |
/// |-----------------|--------------------------|-----------------------|
/// | declared        | change                   | change                |
/// | likely_input    | suspect                  | change                |
/// | unknown         | output                   | change                |
/// | likely_output   | output                   | output                |
///
/// A suspect is an output if it is written again, and a change if a whole run leaves it unmodified.
/// Outputs are recorded in the store, and are ignored from then on.
class FileChangeDetector {
 public:
  using NoteHandler = std::function<void(const std::string&)>;

  /// `study` and `store` must outlive this object, and `store` must hold the study's checksums.
  FileChangeDetector(const Study& study, StudyStore& store, NoteHandler on_note);

  /// Calls poll_paths(), and returns a description such as "train.py has changed" if an input
  /// differs from its stored checksum. A change that has been reverted is no longer reported.
  std::optional<std::string> find_change();
  /// Whether the last check found a change that also affects a process that is already running.
  /// An edited script does not, because the process has loaded it.
  bool has_change() const;

  /// Must be called when a run has succeeded. Returns false if the run started after a suspect was
  /// modified and the modification has proved to be a change, so that its result must be discarded.
  bool accept_result(double duration_seconds);

  /// Compares the metadata of all inputs, and hashes only the files whose metadata has changed.
  /// Large sets are rate-limited to a small fraction of the running time.
  void poll_paths();
  /// Like poll_paths(), without the rate limit. Reports a change that find_change() has not
  /// returned as a note. Must be called when the study ends.
  void finish_checks();

 private:
  using Clock = std::chrono::steady_clock;

  struct FileState {
    InputRole role = InputRole::declared;
    std::string checksum;
    FileAttributes metadata;
    bool is_verified = false;
    bool is_changed = false;
    std::optional<Clock::time_point> suspect_time;  ///< When the first write was detected.
    Clock::time_point write_time;                   ///< When the last write was detected.
  };

  /// Files that are checked together: those of one directory or glob, or all individual files.
  struct FileGroup {
    std::string pattern;  ///< Empty for the individual files.
    InputRole role = InputRole::declared;
    std::map<std::string, FileState> files;
    std::optional<std::string> change;
    std::string possible_output;  ///< The path of `change`, if the trials may have written it.
    bool has_data_change = false;
    Clock::time_point next_check_time;
    Clock::duration min_check_duration = Clock::duration::max();
  };

  void add_file(FileGroup& group, const std::string& path, InputRole role);
  void check_groups(bool is_rate_limited);
  void check_group(FileGroup& group);
  void check_added_files(FileGroup& group);
  /// Returns false if the file is an output.
  bool update_file_state(const std::string& path, FileState& state);
  /// Returns false if the file is an output.
  bool verify_file(const std::string& path, FileState& state, Clock::time_point run_start_time);
  /// Records the files for which `is_input` returns false as outputs, and stops checking them.
  void remove_outputs(FileGroup& group,
                      const std::function<bool(const std::string&, FileState&)>& is_input);
  void record_created_paths();
  void record_output(const std::string& path);
  std::optional<std::string> get_change() const;

  const InputSet* inputs_;
  fs::path working_directory_;
  StudyStore* store_;
  NoteHandler on_note_;
  Redactor redactor_;  // A path may be the value of an `env` variable.
  Checksums stored_checksums_;
  std::vector<FileGroup> groups_;
  StringList absent_paths_;  // Named by the command, but not yet created.
  Clock::time_point next_absence_check_time_;
  bool has_unverified_files_ = true;
  bool is_change_reported_ = false;
  std::optional<Clock::time_point> invalid_since_;  // Runs that start later used a changed input.
};

}  // namespace lehr
