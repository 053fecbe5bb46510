// Locks and validates the directory of a new or stored study, without modifying its database.
#pragma once

#include "studies/store/runner_lock.h"
#include "studies/store/study_store.h"

namespace lehr {

/// Holds the RunnerLock, so a StudyStore may be open until unlock() or destruction.
class StudyDirectory {
 public:
  /// An empty `directory` denotes an in-memory study. Throws InputError if another runner holds the
  /// lock, the stored study is corrupt, or a new study would overwrite files, and
  /// IncompatibleStudyError if it cannot be resumed as `study`; see compute_study_change() for
  /// `is_same_program`.
  StudyDirectory(const fs::path& directory, const Study& study, std::string source_text,
                 bool is_same_program);

  /// Returns std::nullopt for a new study.
  const std::optional<StudyRecord>& get_stored_study() const { return stored_study_; }
  const StoreOptions& get_store_options() const { return store_options_; }
  /// See find_model_fault(). Running the study trains the model again.
  const std::optional<std::string>& get_model_fault() const { return model_fault_; }
  void unlock() { lock_.reset(); }

 private:
  std::optional<RunnerLock> lock_;
  std::optional<StudyRecord> stored_study_;
  std::optional<std::string> model_fault_;
  StoreOptions store_options_;
};

}  // namespace lehr
