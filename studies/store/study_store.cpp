#include "studies/store/study_store.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "studies/store/database_files.h"
#include "studies/store/file_permissions.h"

namespace lehr {
namespace {

Json to_text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

void check_run_updated(const ResultTable& updated, RunId id, std::string_view expected_state) {
  if (updated.rows.empty()) {
    throw std::logic_error(fmt::format("cannot update trial {}, repeat {}: its state is not {}",
                                       id.trial, id.repeat, expected_state));
  }
}

/// Whether the object `values` has a key that is not among `columns`, and that fits into the view.
bool needs_new_column(const Json& values, const StringList& columns, std::size_t max_count) {
  const auto is_new = [&](const std::string& name) { return !contains(columns, name); };
  return columns.size() < max_count && std::ranges::any_of(Field(values).get_keys(), is_new);
}

/// Creates the database file if needed, restricts the permissions of the files that contain the
/// study's definition or its programs' output, and returns `directory`.
fs::path prepare_study_files(const fs::path& directory, const Study& study, bool has_source_text) {
  if (directory.empty()) return directory;
  const fs::path database_path = get_database_path(directory);
  check_orphaned_wal(database_path);
  const bool is_new = !fs::exists(database_path);
  fs::perms mask = fs::perms::all;
  if (!study.source_path.empty()) {
    mask = get_permission_mask(study.source_path, database_path);
  } else if ((is_new || has_source_text) && !Field(study.definition)["env"].get_keys().empty()) {
    mask = fs::perms::owner_all;  // No study file shows who may read the values.
  }
  constexpr auto kSqlitePermissions = static_cast<fs::perms>(0644);
  // SQLite creates its other files with the permissions of this one.
  if (is_new) write_file(database_path, "", kSqlitePermissions & mask);
  for (const fs::path& path :
       {database_path, get_wal_path(database_path), get_wal_index_path(database_path)})
    restrict_permissions(path, mask);
  restrict_directory(directory / "trials", database_path);
  restrict_permissions(directory / "reruns",
                       get_permission_mask(database_path, directory / "reruns"));
  return directory;
}

}  // namespace

StudyStore::StudyStore(const fs::path& directory, const Study& study, const StoreOptions& options)
    : StudyReader(prepare_study_files(directory, study, !options.source_text.empty()),
                  Database::Access::write) {
  begin_transaction();
  const bool is_new = !get_database().has_schema();
  get_database().migrate();
  if (is_new) {
    run_write(
        "INSERT INTO study (name, source, definition, folder, created, lehr_version, seconds) "
        "VALUES ('', '', '', '', strftime('%Y-%m-%dT%H:%M:%SZ'), ?, 0)",
        {LEHR_VERSION});
    for (const Json& params : options.warm_start_points)
      run_write("INSERT INTO warm_points (params) VALUES (?)", {params});
  } else {
    run_write(
        "INSERT OR IGNORE INTO env_history "
        "SELECT key, value FROM study, json_each(study.definition, '$.env')");
  }
  for (const auto& [file, checksum] : study.checksums) set_checksum(file, checksum);
  for (const auto& [file, checksum] : options.change.checksum_updates) set_checksum(file, checksum);
  run_write(
      "UPDATE study SET name = ?, source = coalesce(?, source), definition = ?, folder = ?, "
      "dir = ?, ending = NULL, stop_code = NULL",
      {study.name, to_text_or_null(options.source_text), study.definition,
       study.working_directory.string(), fs::weakly_canonical(directory).string()});
  run_write("UPDATE runs SET state = 'interrupted' WHERE state = 'running'");
  for (const std::string& description : options.change.descriptions) {
    run_write("INSERT INTO changes (trial, text) VALUES ((SELECT count(*) FROM proposals), ?)",
              {description});
  }
  for (const auto& [trial, params, exclusion] : options.change.trial_updates) {
    run_write("UPDATE proposals SET params = ?, set_aside = ?, exclusion_code = ? WHERE trial = ?",
              {params, exclusion ? Json(exclusion->message) : Json(),
               exclusion ? Json(get_enum_name(exclusion->code)) : Json(), trial});
  }
  is_view_outdated_ = true;
  stored_seconds_ = read_study().elapsed_seconds;
  commit(stored_seconds_);
  if (!directory.empty()) monitor_.emplace(directory, get_database(), options.lock).record_sizes();
}

void StudyStore::check_storage() try {
  if (storage_error_) std::rethrow_exception(storage_error_);
  if (monitor_) monitor_->check_files();
} catch (const StorageLostError&) {
  storage_error_ = std::current_exception();
  has_uncommitted_writes_ = false;
  throw;
}

void StudyStore::begin_transaction() {
  if (has_uncommitted_writes_) return;
  // Before SQLite reads a truncated file, which would make it delete the write-ahead log.
  check_storage();
  get_database().run_statement("BEGIN IMMEDIATE");
  has_uncommitted_writes_ = true;
}

ResultTable StudyStore::run_write(const std::string& sql, const std::vector<Json>& parameters) {
  begin_transaction();
  return get_database().run_statement(sql, parameters);
}

void StudyStore::add_proposal(const Trial& trial) {
  run_write(
      "INSERT INTO proposals (trial, params, parent, temperature, bar, curves_known, generator) "
      "VALUES (?, ?, ?, ?, ?, ?, ?)",
      {trial.get_number(), trial.params, to_json_or_null(trial.parent),
       to_json_or_null(trial.temperature), to_json_or_null(trial.prune_threshold),
       trial.known_curve_count, trial.generator ? Json(get_enum_name(*trial.generator)) : Json()});
  if (!trial.distributions.is_null())
    set_params(trial.get_number(), trial.params, trial.distributions);
  if (!trial.plan.is_null())
    run_write("INSERT INTO plans (trial, plan) VALUES (?, ?)", {trial.get_number(), trial.plan});
}

Json StudyStore::read_plan(int trial) {
  const ResultTable table =
      get_database().run_statement("SELECT plan FROM plans WHERE trial = ?", {trial});
  return table.rows.empty() ? Json() : Json::parse(table.rows[0][0].get<std::string>());
}

bool StudyStore::has_change_after_last_trial() {
  const char* sql = "SELECT 1 FROM changes WHERE trial = (SELECT count(*) FROM proposals)";
  return !get_database().run_statement(sql).rows.empty();
}

void StudyStore::set_params(int trial, const Json& params, const Json& distributions) {
  run_write("UPDATE proposals SET params = ?, distributions = ? WHERE trial = ?",
            {params, distributions, trial});
  is_view_outdated_ |= needs_new_column(params, view_names_.parameters, kMaxParameterColumns);
}

void StudyStore::append_params(int trial, const Json& params, const Json& distributions) {
  if (params.empty()) return;
  // Joins two JSON objects as text, by replacing the braces between them with a comma.
  run_write(
      "UPDATE proposals SET params = substr(params, 1, length(params) - 1) || ',' || substr(?, 2), "
      "distributions = substr(distributions, 1, length(distributions) - 1) || ',' || substr(?, 2) "
      "WHERE trial = ?",
      {params, distributions, trial});
  is_view_outdated_ |= needs_new_column(params, view_names_.parameters, kMaxParameterColumns);
}

void StudyStore::start_run(const Run& run, std::optional<double> start_time) {
  const ResultTable updated = run_write(
      "INSERT INTO runs (trial, repeat, seed, worker, started, seconds, state, metrics, "
      "breaks_limit, start_time) "
      "VALUES (?1, ?2, ?3, ?4, ?5, 0, 'running', '{}', 0, coalesce(?6, unixepoch('subsec'))) "
      "ON CONFLICT DO UPDATE "
      "SET (worker, started, seconds, state, value, metrics, message, outcome_code, start_time) "
      "= (?4, ?5, 0, 'running', NULL, '{}', NULL, NULL, excluded.start_time) "
      "WHERE state = 'interrupted' RETURNING 1",
      {run.id.trial, run.id.repeat, run.seed, run.worker_index, run.start_seconds,
       to_json_or_null(start_time)});
  check_run_updated(updated, run.id, "interrupted");
}

void StudyStore::merge_user_attrs(RunId id, const Json& user_attrs) {
  const ResultTable stored =
      run_write("SELECT coalesce(user_attrs, '{}') FROM runs WHERE trial = ? AND repeat = ?",
                {id.trial, id.repeat});
  Json merged = Json::parse(stored.rows.at(0)[0].get<std::string>());
  merged.update(user_attrs);
  run_write("UPDATE runs SET user_attrs = ? WHERE trial = ? AND repeat = ?",
            {merged, id.trial, id.repeat});
}

bool StudyStore::truncate_steps(RunId id, std::int64_t first_step) {
  const char* sql = "SELECT 1 FROM steps WHERE trial = ? AND repeat = ? LIMIT 1";
  if (run_write(sql, {id.trial, id.repeat}).rows.empty()) return false;
  run_write(
      "DELETE FROM steps WHERE trial = ?1 AND repeat = ?2 AND position >= "
      "(SELECT min(position) FROM steps WHERE trial = ?1 AND repeat = ?2 AND step >= ?3)",
      {id.trial, id.repeat, first_step});
  return true;
}

void StudyStore::add_step(RunId id, int step_index, const Step& step) {
  run_write(
      "INSERT INTO steps (trial, repeat, position, step, value, metrics, seconds) "
      "VALUES (?, ?, ?, ?, ?, ?, ?)",
      {id.trial, id.repeat, step_index, step.step, to_json_or_null(step.value), step.metrics,
       step.elapsed_seconds});
}

void StudyStore::end_run(const Run& run) {
  const Outcome& outcome = run.outcome;
  const ResultTable updated = run_write(
      "UPDATE runs "
      "SET (started, seconds, state, value, metrics, message, breaks_limit, forecast, "
      "outcome_code) "
      "= (?, ?, ?, ?, ?, ?, ?, ?, nullif(?, 'none')) "
      "WHERE trial = ? AND repeat = ? AND state = 'running' RETURNING 1",
      {run.start_seconds, run.duration_seconds, get_enum_name(outcome.state),
       to_json_or_null(outcome.value), outcome.metrics, to_text_or_null(outcome.message),
       outcome.violates_limit, to_json_or_null(outcome.forecast), get_enum_name(outcome.code),
       run.id.trial, run.id.repeat});
  check_run_updated(updated, run.id, "running");
  is_view_outdated_ |= needs_new_column(outcome.metrics, view_names_.metrics, kMaxMetricColumns);
  update_results_view();
}

void StudyStore::update_results_view() {
  if (std::exchange(is_view_outdated_, false)) view_names_ = create_results_view();
}

void StudyStore::reopen_failed_runs(const std::vector<RunId>& ids) {
  for (const RunId id : ids) {
    const ResultTable updated = run_write(
        "UPDATE runs SET state = 'interrupted' "
        "WHERE trial = ? AND repeat = ? AND state = 'failed' RETURNING 1",
        {id.trial, id.repeat});
    check_run_updated(updated, id, "failed");
    if (id.repeat > 0) continue;
    run_write(
        "UPDATE proposals SET set_aside = NULL, exclusion_code = NULL "
        "WHERE trial = ? AND exclusion_code = 'program_changed'",
        {id.trial});
    run_write(
        "DELETE FROM verdicts WHERE position >= (SELECT position FROM verdicts WHERE trial = ?)",
        {id.trial});
  }
}

void StudyStore::delete_trials_from(int first_number) {
  for (const char* table : {"steps", "runs", "proposals", "plans", "pauses"})
    run_write(fmt::format("DELETE FROM {} WHERE trial >= ?", table), {first_number});
}

void StudyStore::add_acceptance(int trial, std::optional<bool> accepted) {
  run_write(
      "INSERT INTO verdicts (position, trial, accepted) "
      "VALUES (1 + max(coalesce((SELECT max(position) FROM verdicts), 0), "
      "coalesce((SELECT max(verdict_position) FROM pauses), 0)), ?, ?)",
      {trial, to_json_or_null(accepted)});
}

void StudyStore::add_selected_run(const SelectedRun& selected) {
  Json test = selected.test_metrics;
  if (!selected.test_evaluation.is_null()) test["diagnosis"] = selected.test_evaluation;
  run_write(
      "INSERT INTO winners (trial, repeat, test, model_sha256, estimate) VALUES (?, ?, ?, ?, ?)",
      {selected.run.trial, selected.run.repeat, test, to_text_or_null(selected.model_sha256),
       to_json_or_null(selected.estimate)});
}

void StudyStore::replace_selected_run(const SelectedRun& selected) {
  run_write("DELETE FROM winners WHERE position = (SELECT max(position) FROM winners)");
  add_selected_run(selected);
}

void StudyStore::set_checksum(const std::string& file, const std::string& checksum) {
  if (checksum.empty()) {
    run_write("DELETE FROM data_files WHERE file = ?", {file});
  } else {
    run_write("REPLACE INTO data_files (file, sha256) VALUES (?, ?)", {file, checksum});
  }
}

void StudyStore::set_stop_reason(const StopReason& reason) {
  run_write("UPDATE study SET stop_code = ?, ending = ?",
            {get_enum_name(reason.code), reason.message});
}

bool StudyStore::try_commit(double elapsed_seconds) {
  if (has_uncommitted_writes_) check_storage();
  const char* sql = "UPDATE study SET seconds = ? WHERE seconds = ? RETURNING 1";
  if (run_write(sql, {elapsed_seconds, stored_seconds_}).rows.empty()) {
    get_database().abandon_file();
    storage_error_ =
        std::make_exception_ptr(StorageLostError(get_database_path(get_directory()).string() +
                                                 " was overwritten while the study was running"));
    check_storage();
  }
  stored_seconds_ = elapsed_seconds;
  update_results_view();
  has_uncommitted_writes_ = !get_database().try_commit();
  if (monitor_ && !has_uncommitted_writes_) monitor_->record_sizes();
  return !has_uncommitted_writes_;
}

void StudyStore::commit(double elapsed_seconds) {
  while (!try_commit(elapsed_seconds)) continue;
}

}  // namespace lehr
