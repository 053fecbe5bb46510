// ModelRetention: deletes the checkpoints and weights that a study no longer needs.
#pragma once

#include <set>
#include <vector>

#include "studies/store/study_reader.h"

namespace lehr {

/// Keeps only the weights that could still be selected for the test: those of the best trial and of
/// each trial's best repeat. Does nothing if the study's backend produces no models.
class ModelRetention {
 public:
  /// Deletes the unused files that an earlier runner left. `reader` must outlive this object.
  ModelRetention(const Study& study, StudyReader& reader);

  /// Deletes the checkpoints of `finished_runs`, and the weights of all runs that can no longer be
  /// selected. Call it only after `finished_runs` are committed, so that a crash cannot leave the
  /// stored best run without its weights.
  void delete_unused_files(const std::vector<RunId>& finished_runs);

 private:
  StudyReader* reader_;
  bool is_enabled_;
  std::set<RunId> runs_with_weights_;
};

}  // namespace lehr
