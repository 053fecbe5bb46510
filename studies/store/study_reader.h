// Read access to a study database, whether or not the study is running.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "studies/store/database.h"
#include "studies/store/records.h"
#include "studies/store/result_columns.h"

namespace lehr {

/// A filter and a sort order for trials.
struct TrialQuery {
  std::string where;  ///< An SQL expression over the names of ResultColumns.
  /// One of those names. An objective sorts best first, any other column in ascending order. If
  /// empty, the order is by trial number, or best first if `max_count` is set.
  std::string sort_key;
  std::optional<int> max_count;
  bool is_pareto_only = false;  ///< Only the trials of StudyReader::read_pareto_front().
};

class StudyReader {
 public:
  /// Opens a snapshot of the study; later commits are not visible. Runs that a terminated runner
  /// left as `running` read as interrupted. An older schema is migrated in memory, and the file is
  /// not modified. Throws InputError if `directory` contains no study.
  explicit StudyReader(const fs::path& directory);

  /// Throws InputError if the database is truncated or is not a lehr database.
  static bool study_exists(const fs::path& directory);

  const fs::path& get_directory() const { return directory_; }
  /// Whether a runner held the study's lock when this reader was opened.
  bool has_runner() const { return has_runner_; }

  /// Throws InputError if the database, or JSON text in it, is corrupt.
  void check_integrity();

  StudyRecord read_study();
  /// See Study::checksums.
  Checksums read_checksums();
  /// Returns the parameter sets that a warm start copied into this study, best first.
  std::vector<Json> read_warm_start_points();

  /// Returns all trials, ordered by number.
  std::vector<Trial> read_trials();
  /// Throws InputError if `query.where` or `query.sort_key` is invalid.
  std::vector<Trial> read_trials(const TrialQuery& query);
  std::optional<Trial> find_trial(int number);
  /// Throws InputError if the trial does not exist.
  Trial read_trial(int number);
  /// Counts trials, without repeats. A state that no trial has is absent from the result.
  std::map<RunState, int> count_by_state();
  int count_finished();
  /// Returns all trials if there are at most `max_count`. Otherwise returns about `max_count`: the
  /// best trials, the selected ones, and an evenly spaced sample. Ordered by number.
  std::vector<Trial> sample_trials(int max_count);
  /// Ordered by the time at which the trials finished.
  std::vector<Improvement> read_improvements();

  /// Returns up to `max_count` (all if -1) complete trials that are not excluded and violate no
  /// limit, best first. Ties are broken by the other objectives, then by the backend's
  /// `tie_breakers`, then by the lower trial number.
  std::vector<Trial> read_best_trials(int max_count);
  /// Returns the non-dominated trials among read_best_trials(); of equal trials, only the first.
  std::vector<Trial> read_pareto_front();
  /// Returns the trial's confirmation repeats, ordered by repeat index.
  std::vector<Run> read_repeats(int trial);
  /// Returns the best complete repeat by the ranking of read_best_trials(). Repeats that violate a
  /// limit rank last.
  std::optional<RunId> find_best_repeat(int trial);

  std::vector<Step> read_steps(RunId id);
  /// Returns the primary objective at each step of the trial that reported it.
  std::vector<double> read_learning_curve(int trial);
  /// Returns the trial numbers in the order in which Optimizer::tell() received their results.
  /// A trial that was paused and resumed appears twice.
  std::vector<int> read_tell_order();
  /// Oldest first.
  std::vector<SelectedRun> read_selected_runs();

  /// See Database::run_user_query().
  ResultTable run_user_query(const std::string& sql);
  ResultColumns read_result_columns();

 protected:
  static constexpr std::size_t kMaxMetricColumns = 500;
  static constexpr std::size_t kMaxParameterColumns = 1000;

  /// The names that have a column in the `results` view.
  struct ViewNames {
    StringList parameters;
    StringList metrics;
  };

  StudyReader(const fs::path& directory, Database::Access access);
  Database& get_database() { return database_; }

  /// Recreates the `results` view, with one column per parameter and per metric.
  ViewNames create_results_view();

 private:
  std::vector<Trial> decode_trials(const ResultTable& table) const;
  RunState decode_state(const Json& cell) const;
  Run decode_run(const Json& row) const;
  /// Returns the ORDER BY terms that sort runs best first.
  std::string get_ranking_sql();
  /// Returns the `space` section; in a dynamic study, the first distribution of each parameter.
  Json read_parameter_definitions();
  /// The primary objective is first.
  StringList read_metric_names();
  ResultColumns make_result_columns(const Json& space, StringList metric_names);
  std::string make_order_sql(const TrialQuery& query, const ResultColumns& columns);

  fs::path directory_;
  bool has_runner_;
  Database database_;
  std::string ranking_sql_;  // Cached by get_ranking_sql().
};

}  // namespace lehr
