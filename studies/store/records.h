// The record types of the study database, and the paths of the files in a study directory.
#pragma once

#include <algorithm>
#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "base/enum_names.h"
#include "studies/config/study.h"
#include "studies/store/status_codes.h"

namespace lehr {

/// The enumerator names are stored in the database and printed as JSON.
enum class RunState : std::uint8_t { running, complete, pruned, failed, interrupted };
BOOST_DESCRIBE_ENUM(RunState, running, complete, pruned, failed, interrupted)

/// A finished run counts against the budget and is immutable.
inline bool is_finished(RunState state) {
  return state != RunState::running && state != RunState::interrupted;
}

/// Identifies one execution of a trial's parameters: the trial itself, or a confirmation repeat.
struct RunId {
  int trial = 0;
  int repeat = 0;  ///< 0 for the trial itself.

  auto operator<=>(const RunId&) const = default;
};

struct Outcome {
  RunState state = RunState::running;
  /// The primary objective. Always set if complete; the last step's value if pruned.
  std::optional<double> value;
  Json metrics = Json::object();
  std::string message;  ///< Describes `code`, for display only.
  bool violates_limit = false;
  std::optional<double> forecast;  ///< If pruned: the predicted final value.
  OutcomeCode code = OutcomeCode::none;
};

struct Run {
  RunId id;
  std::int64_t seed = 0;
  int worker_index = 0;
  double start_seconds = 0;  ///< The study's elapsed time when the run started.
  double duration_seconds = 0;
  Outcome outcome;
  Json user_attrs;  ///< An object, or null. Written only by StudyStore::merge_user_attrs().
};

struct Trial {
  Run run;
  Json params;
  std::optional<int> parent;  ///< The number of the trial from which this one was proposed.
  std::optional<double> temperature;
  /// The trial is pruned if it is predicted not to reach this objective value.
  std::optional<double> prune_threshold;
  int known_curve_count = 0;     ///< The number of learning curves in the pruner at proposal time.
  std::optional<bool> accepted;  ///< The annealer's acceptance decision, if it made one.
  std::optional<Exclusion> exclusion;  ///< Set if a change of the study excludes this trial.
  std::optional<GeneratorKind> generator;
  /// In a dynamic study, the definition of each of `params`, in the order of the trial's requests.
  /// Null in a declared space.
  Json distributions;
  Json plan;  ///< See DynamicProposal::plan. Only StudyStore::read_plan() reads it back.

  int get_number() const { return run.id.trial; }
};

/// An intermediate result of a run, such as an epoch.
struct Step {
  std::int64_t step = 0;
  std::optional<double> value;  ///< The primary objective.
  Json metrics;
  double elapsed_seconds = 0;  ///< Since the start of its run.
};

/// A trial that had the best value so far when it finished.
struct Improvement {
  int trial = 0;
  int finished_count = 0;      ///< The number of finished trials, including this one.
  double elapsed_seconds = 0;  ///< The study's elapsed time when it finished.
  double value = 0;
};

/// Returns the best value after `finished_count` trials, or std::nullopt if there was none yet.
inline std::optional<double> get_best_at_trial(const std::vector<Improvement>& improvements,
                                               int finished_count) {
  const auto next =
      std::ranges::upper_bound(improvements, finished_count, {}, &Improvement::finished_count);
  return next == improvements.begin() ? std::nullopt : std::optional(std::prev(next)->value);
}

/// Returns the best value at `elapsed_seconds`, or std::nullopt if there was none yet.
inline std::optional<double> get_best_at_time(const std::vector<Improvement>& improvements,
                                              double elapsed_seconds) {
  const auto next =
      std::ranges::upper_bound(improvements, elapsed_seconds, {}, &Improvement::elapsed_seconds);
  return next == improvements.begin() ? std::nullopt : std::optional(std::prev(next)->value);
}

/// The run selected as the result at the end of a study: a row of the `winners` table. A study that
/// was extended can have several.
struct SelectedRun {
  RunId run;          ///< For the trainer, the run whose weights were tested.
  Json test_metrics;  ///< Null for a user's program.
  std::string model_sha256;
  Json test_evaluation;  ///< The detailed test results; stored as the test metric `diagnosis`.
  /// The posterior mean of the primary objective, if it decided the selection.
  std::optional<double> estimate;
};

/// The row of the `study` table.
struct StudyRecord {
  Json definition;             ///< See Study::definition.
  fs::path working_directory;  ///< The directory in which trial processes start.
  fs::path study_directory;    ///< The location of the study when it last ran.
  ProgramConfig::Kind program_kind = ProgramConfig::Kind::command;
  std::vector<Objective> objectives;
  double elapsed_seconds = 0;             ///< The running time, summed over all resumptions.
  std::optional<StopReason> stop_reason;  ///< Not set while the study is running or interrupted.

  const Objective& get_primary_objective() const { return objectives.front(); }

  bool is_dynamic() const { return has_dynamic_space(Field(definition)); }

  /// Whether the study has not stopped, or would continue with a larger budget.
  bool is_budget_limited() const {
    return !stop_reason || stop_reason->code == StopCode::trial_budget ||
           stop_reason->code == StopCode::time_budget;
  }
};

/// Returns an empty path, which denotes an in-memory database, if `study_directory` is empty.
inline fs::path get_database_path(const fs::path& study_directory) {
  return study_directory.empty() ? study_directory : study_directory / "study.db";
}

/// `directory` is a study directory or a run directory.
inline fs::path get_model_path(const fs::path& directory) {
  return directory / "model.safetensors";
}

inline fs::path get_log_path(const fs::path& run_directory) { return run_directory / "log.txt"; }

/// Returns the directory for a run's log and weights. It is created only when first needed.
inline fs::path get_run_directory(const fs::path& study_directory, RunId id) {
  const std::string suffix = id.repeat > 0 ? "-repeat-" + std::to_string(id.repeat) : "";
  return study_directory / "trials" / (std::to_string(id.trial) + suffix);
}

}  // namespace lehr
