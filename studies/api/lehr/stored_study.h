// Public API: read-only access to the directory of any study, whether or not it is running.
#pragma once

#include <filesystem>

#include "lehr/search_space.h"

namespace lehr {

/// Each call reads the current state of the study, without modifying it or blocking its runner. The
/// records are those that `lehr` prints with `--format json`. Every method throws
/// std::runtime_error if the directory has no study, or its database is corrupt or too new.
class __attribute__((visibility("default"))) StoredStudy {
 public:
  explicit StoredStudy(std::filesystem::path dir);

  /// Returns an array of trial records, ordered by number. `where` is an SQL condition in which
  /// parameters and metrics are columns.
  Json trials(const std::string& where = "") const;
  /// Returns the selected trial of a study that ran to its end, otherwise the best trial so far, or
  /// null if no trial has completed.
  Json best() const;

 private:
  std::filesystem::path directory_;
};

}  // namespace lehr
