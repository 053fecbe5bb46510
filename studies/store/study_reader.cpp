#include "studies/store/study_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "optimizer/ranking.h"
#include "studies/backend/trial_backend.h"
#include "studies/store/database_files.h"
#include "studies/store/runner_lock.h"

namespace lehr {
namespace {

// decode_run() reads these by position.
constexpr std::string_view kRunColumns =
    "trial, repeat, seed, worker, started, seconds, state, value, metrics, message, "
    "breaks_limit, forecast, outcome_code, user_attrs";
constexpr std::size_t kRunColumnCount = std::ranges::count(kRunColumns, ',') + 1;

// decode_trials() reads these by position, after kRunColumns.
constexpr std::string_view kProposalColumns =
    "params, parent, temperature, bar, curves_known, accepted, exclusion_code, set_aside, "
    "generator, distributions";

/// `suffix` continues the WHERE clause.
std::string make_trials_sql(std::string_view suffix) {
  return fmt::format(
      "SELECT {}, {} FROM runs JOIN proposals USING (trial) LEFT JOIN verdicts USING (trial) "
      "WHERE repeat = 0 {}",
      kRunColumns, kProposalColumns, suffix);
}

template <typename T>
std::optional<T> decode_optional(const Json& cell) {
  return cell.is_null() ? std::nullopt : std::optional(cell.get<T>());
}

Json decode_json(const Json& cell) {
  return cell.is_null() ? cell : Json::parse(cell.get_ref<const std::string&>());
}

std::string decode_text(const Json& cell) { return cell.is_null() ? "" : cell.get<std::string>(); }

template <typename Code>
Code decode_code(const Json& cell) {
  return find_enum_value<Code>(decode_text(cell)).value_or(Code::unknown);
}

/// `Reason` is StopReason or Exclusion.
template <typename Reason>
std::optional<Reason> decode_reason(const Json& code, const Json& message) {
  if (message.is_null()) return std::nullopt;
  return Reason{decode_code<decltype(Reason::code)>(code), decode_text(message)};
}

/// Returns `directory`.
fs::path require_study(const fs::path& directory) {
  if (StudyReader::study_exists(directory)) return directory;
  if (std::error_code ignored; fs::exists(get_database_path(directory), ignored)) {
    throw InputError(
        fmt::format("no study found in {}: study.db is empty, because it was truncated or its "
                    "creation has not finished",
                    directory.string()));
  }
  throw InputError(fmt::format(
      "no study found in {}; `lehr run STUDY.yaml` creates one in runs/NAME", directory.string()));
}

}  // namespace

StudyReader::StudyReader(const fs::path& directory)
    : StudyReader(require_study(directory), Database::Access::read) {
  const bool needs_migration = !database_.has_current_schema();
  if (needs_migration || database_.is_unlocked() || (has_runner_ && !database_.is_wal_enabled()))
    database_.move_to_memory();
  if (needs_migration) {
    database_.migrate();
    create_results_view();
  }
  database_.run_statement("BEGIN");
}

StudyReader::StudyReader(const fs::path& directory, Database::Access access)
    : directory_(directory),
      has_runner_(access == Database::Access::write || RunnerLock::is_held(directory)),
      database_(get_database_path(directory), access) {}

bool StudyReader::study_exists(const fs::path& directory) {
  if (directory.empty()) return false;
  check_orphaned_wal(get_database_path(directory));
  std::error_code ignored;
  return fs::exists(get_database_path(directory), ignored) &&
         Database(get_database_path(directory), Database::Access::read).has_schema();
}

StudyRecord StudyReader::read_study() {
  const char* sql = "SELECT definition, folder, dir, seconds, stop_code, ending FROM study";
  const Json row = database_.run_statement(sql).rows.at(0);
  const Json definition = decode_json(row[0]);
  const Field root(definition);
  const ProgramConfig::Kind kind = ProgramConfig::parse_kind(root);
  return {.definition = definition,
          .working_directory = decode_text(row[1]),
          .study_directory = decode_text(row[2]),
          .program_kind = kind,
          .objectives = parse_objectives(root["objective"], get_backend_traits(kind)),
          .elapsed_seconds = row[3],
          .stop_reason = decode_reason<StopReason>(row[4], row[5])};
}

void StudyReader::check_integrity() try {
  database_.check_integrity();
  read_study();
  read_trials();
  const char* sql = "SELECT 1 FROM steps WHERE NOT json_valid(metrics) LIMIT 1";
  if (!database_.run_statement(sql).rows.empty()) {
    throw InputError(get_database_path(directory_).string() +
                     ": database is corrupt: steps.metrics is not valid JSON");
  }
} catch (const Json::exception& error) {
  throw InputError(fmt::format("{}: database is corrupt: {}",
                               get_database_path(directory_).string(), error.what()));
}

Checksums StudyReader::read_checksums() {
  Checksums checksums;
  for (const Json& row : database_.run_statement("SELECT file, sha256 FROM data_files").rows) {
    checksums[decode_text(row[0])] = decode_text(row[1]);
  }
  return checksums;
}

std::vector<Json> StudyReader::read_warm_start_points() {
  ResultTable table = database_.run_statement("SELECT params FROM warm_points ORDER BY position");
  for (Json& row : table.rows) row = decode_json(row[0]);
  return table.rows;
}

RunState StudyReader::decode_state(const Json& cell) const {
  const auto state = static_cast<RunState>(Field(cell).as_enum_index(get_enum_names<RunState>()));
  return state == RunState::running && !has_runner_ ? RunState::interrupted : state;
}

Run StudyReader::decode_run(const Json& row) const {
  return {.id = {row[0], row[1]},
          .seed = row[2],
          .worker_index = row[3],
          .start_seconds = row[4],
          .duration_seconds = row[5],
          .outcome = {.state = decode_state(row[6]),
                      .value = decode_optional<double>(row[7]),
                      .metrics = decode_json(row[8]),
                      .message = decode_text(row[9]),
                      .violates_limit = row[10] != 0,
                      .forecast = decode_optional<double>(row[11]),
                      .code = row[12].is_null() ? OutcomeCode::none
                                                : decode_code<OutcomeCode>(row[12])},
          .user_attrs = decode_json(row[13])};
}

std::vector<Trial> StudyReader::decode_trials(const ResultTable& table) const {
  std::vector<Trial> trials;
  trials.reserve(table.rows.size());
  for (const Json& row : table.rows) {
    const Json* cells = &row[kRunColumnCount];
    trials.push_back({.run = decode_run(row),
                      .params = decode_json(cells[0]),
                      .parent = decode_optional<int>(cells[1]),
                      .temperature = decode_optional<double>(cells[2]),
                      .prune_threshold = decode_optional<double>(cells[3]),
                      .known_curve_count = cells[4],
                      .accepted = cells[5].is_null() ? std::nullopt : std::optional(cells[5] != 0),
                      .exclusion = decode_reason<Exclusion>(cells[6], cells[7]),
                      .generator = find_enum_value<GeneratorKind>(decode_text(cells[8])),
                      .distributions = decode_json(cells[9])});
  }
  return trials;
}

std::vector<Trial> StudyReader::read_trials() {
  return decode_trials(database_.run_statement(make_trials_sql("ORDER BY trial")));
}

std::optional<Trial> StudyReader::find_trial(int number) {
  auto trials = decode_trials(database_.run_statement(make_trials_sql("AND trial = ?"), {number}));
  if (trials.empty()) return std::nullopt;
  return std::move(trials.front());
}

Trial StudyReader::read_trial(int number) {
  std::optional<Trial> trial = find_trial(number);
  if (!trial) throw InputError(fmt::format("{} has no trial {}", directory_.string(), number));
  return std::move(*trial);
}

std::map<RunState, int> StudyReader::count_by_state() {
  const char* sql = "SELECT state, count(*) FROM runs WHERE repeat = 0 GROUP BY state";
  std::map<RunState, int> counts;
  for (const Json& row : database_.run_statement(sql).rows)
    counts[decode_state(row[0])] += row[1].get<int>();
  return counts;
}

int StudyReader::count_finished() {
  int finished_count = 0;
  for (const auto& [state, count] : count_by_state())
    finished_count += is_finished(state) ? count : 0;
  return finished_count;
}

std::vector<Trial> StudyReader::sample_trials(int max_count) {
  const int trial_count =
      database_.run_statement("SELECT coalesce(max(trial) + 1, 0) FROM proposals").rows.at(0)[0];
  if (trial_count <= max_count) return read_trials();
  Json numbers = Json::array();
  for (const Trial& best : read_best_trials(std::min(max_count / 8, 50)))
    numbers.push_back(best.get_number());
  for (const SelectedRun& selected : read_selected_runs()) numbers.push_back(selected.run.trial);
  const long sample_count = std::max(1L, max_count - std::ssize(numbers));
  for (long i = 0; i < sample_count; ++i)
    numbers.push_back(trial_count - 1 - i * trial_count / sample_count);
  return decode_trials(database_.run_statement(
      make_trials_sql("AND trial IN (SELECT value FROM json_each(?)) ORDER BY trial"), {numbers}));
}

std::vector<Improvement> StudyReader::read_improvements() {
  const Goal goal = read_study().get_primary_objective().goal;
  std::vector<Improvement> improvements;
  int finished_count = 0;
  database_.for_each_row(
      "SELECT trial, started + seconds, iif(state = 'complete' AND NOT breaks_limit AND set_aside "
      "IS NULL, value, NULL) FROM runs JOIN proposals USING (trial) WHERE repeat = 0 AND state NOT "
      "IN ('running', 'interrupted') ORDER BY 2, 1",
      [&](const Json& row) {
        ++finished_count;
        const Json& value = row[2];
        if (value.is_null()) return;
        if (improvements.empty() || to_loss(goal, value) < to_loss(goal, improvements.back().value))
          improvements.push_back({row[0], finished_count, row[1], value});
      });
  return improvements;
}

std::vector<Trial> StudyReader::read_best_trials(int max_count) {
  const std::string suffix = fmt::format(
      "AND state = 'complete' AND breaks_limit = 0 AND set_aside IS NULL "
      "ORDER BY {}, trial LIMIT ?",
      get_ranking_sql());
  return decode_trials(database_.run_statement(make_trials_sql(suffix), {max_count}));
}

std::vector<Trial> StudyReader::read_pareto_front() {
  const std::vector<Objective> objectives = read_study().objectives;
  std::vector<TrialResult> front;
  std::vector<Trial> trials;
  // In ranking order no trial dominates an earlier one, so none is ever removed from the front.
  for (Trial& trial : read_best_trials(objectives.size() == 1 ? 1 : -1)) {
    const TrialResult result{compute_losses(trial.run.outcome.metrics, objectives)};
    if (update_pareto_front(front, result)) trials.push_back(std::move(trial));
  }
  return trials;
}

std::vector<Run> StudyReader::read_repeats(int trial) {
  const std::string sql = fmt::format(
      "SELECT {} FROM runs WHERE trial = ? AND repeat > 0 ORDER BY repeat", kRunColumns);
  std::vector<Run> runs;
  for (const Json& row : database_.run_statement(sql, {trial}).rows)
    runs.push_back(decode_run(row));
  return runs;
}

std::optional<RunId> StudyReader::find_best_repeat(int trial) {
  const ResultTable table = database_.run_statement(
      fmt::format("SELECT repeat FROM runs WHERE trial = ? AND repeat > 0 AND state = 'complete' "
                  "ORDER BY breaks_limit, {}, repeat LIMIT 1",
                  get_ranking_sql()),
      {trial});
  if (table.rows.empty()) return std::nullopt;
  return RunId{trial, table.rows[0][0]};
}

std::vector<Step> StudyReader::read_steps(RunId id) {
  const ResultTable table = database_.run_statement(
      "SELECT step, value, metrics, seconds FROM steps WHERE trial = ? AND repeat = ? "
      "ORDER BY position",
      {id.trial, id.repeat});
  std::vector<Step> steps;
  steps.reserve(table.rows.size());
  for (const Json& row : table.rows) {
    steps.push_back({row[0], decode_optional<double>(row[1]), decode_json(row[2]), row[3]});
  }
  return steps;
}

std::vector<double> StudyReader::read_learning_curve(int trial) {
  const char* sql =
      "SELECT value FROM steps WHERE trial = ? AND repeat = 0 AND value IS NOT NULL "
      "ORDER BY position";
  std::vector<double> values;
  for (const Json& row : database_.run_statement(sql, {trial}).rows) values.push_back(row[0]);
  return values;
}

std::vector<int> StudyReader::read_tell_order() {
  const char* sql =
      "SELECT trial, position FROM verdicts UNION ALL "
      "SELECT trial, verdict_position FROM pauses WHERE verdict_position IS NOT NULL ORDER BY 2";
  std::vector<int> numbers;
  for (const Json& row : database_.run_statement(sql).rows) numbers.push_back(row[0]);
  return numbers;
}

std::vector<SelectedRun> StudyReader::read_selected_runs() {
  const char* sql =
      "SELECT trial, repeat, test, model_sha256, estimate FROM winners ORDER BY position";
  std::vector<SelectedRun> selected_runs;
  for (const Json& row : database_.run_statement(sql).rows) {
    SelectedRun& selected =
        selected_runs.emplace_back(RunId{row[0], row[1]}, decode_json(row[2]), decode_text(row[3]));
    selected.estimate = decode_optional<double>(row[4]);
    if (!selected.test_metrics.contains("diagnosis")) continue;
    selected.test_evaluation = selected.test_metrics["diagnosis"];
    selected.test_metrics.erase("diagnosis");
  }
  return selected_runs;
}

}  // namespace lehr
