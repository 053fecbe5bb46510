// Write access to a study database, for the one process that holds the study's RunnerLock.
#pragma once

#include <exception>

#include "studies/store/pause_record.h"
#include "studies/store/storage_monitor.h"
#include "studies/store/study_change.h"

namespace lehr {

/// What StudyStore writes on opening, in addition to the study's definition.
struct StoreOptions {
  std::string source_text;  ///< The study file's text. If empty, the stored text is kept.
  std::vector<Json> warm_start_points;  ///< Stored only for a new study.
  StudyChange change;
  RunnerLock* lock = nullptr;  ///< If set, it is renewed before each commit.
};

/// Writes accumulate in one transaction and are visible to the inherited read methods. They are
/// lost unless committed. A finished run is immutable, unless it is paused. Each transaction checks
/// that the study's files are still the ones that were opened; if not, it and all later writes
/// throw StorageLostError.
class StudyStore : public StudyReader {
 public:
  /// Opens, migrates or creates the study in `directory`, which must be locked by a RunnerLock for
  /// the lifetime of the store. Stores the definition of `study`, clears the stop reason, marks the
  /// runs that a terminated runner left as interrupted, and commits. The database and `trials/`
  /// become no more readable than the study file.
  StudyStore(const fs::path& directory, const Study& study, const StoreOptions& options = {});

  void add_proposal(const Trial& trial);
  /// Returns the Trial::plan that add_proposal() stored, or null.
  Json read_plan(int trial);
  /// Whether the space or the program has changed since the last proposal.
  bool has_change_after_last_trial();
  /// Replaces the parameters of an unfinished trial of a dynamic study.
  void set_params(int trial, const Json& params, const Json& distributions);
  /// Appends new names to the nonempty parameters that set_params() stored, without parsing those.
  void append_params(int trial, const Json& params, const Json& distributions);
  /// Replaces an interrupted run with the same id, but keeps its steps and user attributes. Throws
  /// std::logic_error if such a run exists in another state. `start_time` is a Unix time in
  /// seconds, and defaults to the current time.
  void start_run(const Run& run, std::optional<double> start_time = std::nullopt);
  /// Adds or replaces the members of the object `user_attrs`.
  void merge_user_attrs(RunId id, const Json& user_attrs);
  /// Deletes the steps of a run's earlier attempts from the first whose number is at least
  /// `first_step`. Returns whether the run had any step.
  bool truncate_steps(RunId id, std::int64_t first_step);
  /// `step_index` counts the run's steps from 0.
  void add_step(RunId id, int step_index, const Step& step);
  /// Throws std::logic_error unless the stored run is running.
  void end_run(const Run& run);
  /// Marks failed runs as interrupted, so that they run again; they keep their message and code.
  /// Lifts a `program_changed` exclusion, and deletes the acceptance records from the first of
  /// these trials on.
  void reopen_failed_runs(const std::vector<RunId>& ids);
  std::vector<PauseRecord> read_pauses();
  /// Ignores `pause.resumption`.
  void add_pause(const PauseRecord& pause);
  /// Marks a paused run as interrupted, and moves its acceptance record to its PauseRecord.
  void reopen_paused_run(int trial, const Resumption& resumption);
  /// Makes a paused run final.
  void prune_paused_run(int trial);
  /// Deletes the trials numbered `first_number` and above, which must all be unfinished.
  void delete_trials_from(int first_number);
  /// Records that the optimizer received the trial's result, and its acceptance decision.
  void add_acceptance(int trial, std::optional<bool> accepted);
  void add_selected_run(const SelectedRun& selected);
  /// Replaces the test result of the last selection, after its model was trained again.
  void replace_selected_run(const SelectedRun& selected);
  /// Stores the checksum of an input, or deletes its row if `checksum` is empty.
  void set_checksum(const std::string& file, const std::string& checksum);
  void set_stop_reason(const StopReason& reason);

  bool has_uncommitted_writes() const { return has_uncommitted_writes_; }
  /// Stores the study's total running time and commits. Returns false if a reader blocks the
  /// commit, which is possible without a write-ahead log; the transaction then stays open.
  bool try_commit(double elapsed_seconds);
  /// Like try_commit(), but waits until no reader blocks the commit.
  void commit(double elapsed_seconds);
  /// Sets whether later commits are synced to disk (the default). Requires no uncommitted writes.
  void set_synchronous(bool is_synchronous) { get_database().set_synchronous(is_synchronous); }

 private:
  void check_storage();
  void update_results_view();
  void begin_transaction();
  ResultTable run_write(const std::string& sql, const std::vector<Json>& parameters = {});

  std::optional<StorageMonitor> monitor_;  // Not set for an in-memory study.
  std::exception_ptr storage_error_;
  double stored_seconds_ = 0;  // The last value that this store wrote to `study.seconds`.
  bool has_uncommitted_writes_ = false;
  ViewNames view_names_;
  bool is_view_outdated_ = false;  // A parameter or metric lacks a column in `results`.
};

}  // namespace lehr
