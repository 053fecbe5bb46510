// Compares stored studies by their best value after equal trial counts and equal running times.
#pragma once

#include "base/json.h"
#include "base/text.h"

namespace lehr {

struct StudyComparison {
  /// One object for each study: `dir`, the keys of make_status_record(), the best trial's `mean`
  /// and `test_accuracy`, and the arrays `by_trials` of {trials, best} and `by_time` of {seconds,
  /// best}. All studies have the same milestones; `best` is null at those that a study did not
  /// reach, or reached without a result.
  Json records;
  /// Whether all studies have the same metric and goal in their first objective.
  bool has_common_objective = true;
};

/// Throws InputError if a directory contains no study.
StudyComparison compare_studies(const StringList& directories);

}  // namespace lehr
