// Study: the validated settings of a study, with every default applied.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/files.h"
#include "optimizer/pruning_options.h"
#include "studies/config/objective.h"
#include "studies/config/program_config.h"

namespace lehr {

struct InputSet;
class TrialBackend;

/// The `budget` section: totals over all resumptions. The study stops at the first that it reaches.
struct Budget {
  std::optional<int> max_trials;
  std::optional<double> max_seconds;
};

/// The `stop` section: criteria that stop the search early.
struct StopConfig {
  std::optional<double> target;  ///< Stop when the primary objective reaches this value.
  /// `stop.patience`: stop after this many consecutive trials without improvement.
  std::optional<int> no_improvement_limit;
};

/// The `confirm` section: the best `candidate_count` trials are each repeated with `seed_count` new
/// seeds. Confirmation is disabled if `seed_count` is 0.
struct ConfirmConfig {
  int candidate_count = 3;
  int seed_count = 0;
};

struct Study {
  std::string name;
  std::int64_t seed = 1;
  Budget budget;
  int worker_count = 1;
  StopConfig stop;
  std::vector<Objective> objectives;
  std::vector<MetricLimit> limits;
  OptimizerOptions optimizer;
  PruningOptions pruning;
  ConfirmConfig confirm;
  bool is_reproducible = false;
  /// `space: dynamic`: the trials define the space as they run. `space` and `queue` are then empty.
  bool is_dynamic = false;
  Space space;
  std::vector<Point> queue;         ///< Points to evaluate first.
  std::vector<Json> queued_params;  ///< The `queue` of a dynamic study.
  fs::path warm_start_directory;    ///< The directory of an earlier study, or empty.
  ProgramConfig program;
  std::shared_ptr<const TrialBackend> backend;  ///< Never null after parse_study().
  fs::path working_directory;                   ///< The directory in which trial processes start.
  fs::path source_path;  ///< The study file; empty for a stored definition or standard input.
  /// The paths on which the program's results depend. Never null after parse_study().
  std::shared_ptr<const InputSet> inputs;
  /// Of the trainer's recordings, or of `inputs`; see studies/inputs/input_checksum.h.
  Checksums checksums;

  /// The study file's tree with the defaults written out. Parsing it gives the same study, even in
  /// a version of lehr that has other defaults.
  Json definition;

  /// Returns the first objective, which defines a trial's value and the final selection.
  const Objective& get_primary_objective() const { return objectives.front(); }
};

/// Whether the study file or stored definition `root` has `space: dynamic`.
inline bool has_dynamic_space(const Field& root) { return root["space"].get_json() == "dynamic"; }

/// Relative paths in `tree` are resolved against `working_directory`. Throws FieldError.
///
/// The contents of a `trainer` section are not parsed: for such a study, the caller must set
/// `program.arguments`, `backend` and `checksums`.
Study parse_study(const Json& tree, const fs::path& working_directory);

/// Throws FieldError if the search space has no valid point, or if a point of `queue` is invalid.
/// Call it after all validators have been added to the space.
void check_space_and_queue(const Study& study);

}  // namespace lehr
