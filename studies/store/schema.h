// The schema of the study database, as a sequence of migration scripts.
#pragma once

#include <array>

namespace lehr {

/// Entry N migrates schema version N to N + 1; a new database applies all of them. A released entry
/// must never change. docs/database.md describes each column.
///
/// Versions 1 and 2 stored messages without status codes, so the migration to version 3 derives the
/// codes from the message texts of those versions.
inline constexpr auto kSchemaSteps = std::to_array<const char*>({
    R"(
CREATE TABLE study (
  name TEXT NOT NULL, source TEXT NOT NULL, definition TEXT NOT NULL, folder TEXT NOT NULL,
  created TEXT NOT NULL, lehr_version TEXT NOT NULL, seconds REAL NOT NULL, ending TEXT);
CREATE TABLE data_files (file TEXT PRIMARY KEY, sha256 TEXT NOT NULL);
CREATE TABLE warm_points (position INTEGER PRIMARY KEY, params TEXT NOT NULL);
CREATE TABLE proposals (
  trial INTEGER PRIMARY KEY, params TEXT NOT NULL, parent INTEGER, temperature REAL, bar REAL,
  curves_known INTEGER NOT NULL);
CREATE TABLE runs (
  trial INTEGER NOT NULL, repeat INTEGER NOT NULL, seed INTEGER NOT NULL, worker INTEGER NOT NULL,
  started REAL NOT NULL, seconds REAL NOT NULL, state TEXT NOT NULL, value REAL,
  metrics TEXT NOT NULL, message TEXT, breaks_limit INTEGER NOT NULL, forecast REAL,
  PRIMARY KEY (trial, repeat)) WITHOUT ROWID;
CREATE INDEX runs_by_value ON runs (value)
  WHERE repeat = 0 AND state = 'complete' AND breaks_limit = 0;
CREATE TABLE steps (
  trial INTEGER NOT NULL, repeat INTEGER NOT NULL, position INTEGER NOT NULL,
  step INTEGER NOT NULL, value REAL, metrics TEXT NOT NULL, seconds REAL NOT NULL,
  PRIMARY KEY (trial, repeat, position)) WITHOUT ROWID;
CREATE TABLE verdicts (
  position INTEGER PRIMARY KEY, trial INTEGER NOT NULL UNIQUE, accepted INTEGER);
CREATE TABLE winners (
  position INTEGER PRIMARY KEY, trial INTEGER NOT NULL, repeat INTEGER NOT NULL, test TEXT,
  model_sha256 TEXT);
CREATE VIEW trials AS
  SELECT trial AS number, state, value, params, metrics, seed, parent, temperature, accepted,
         bar, forecast, breaks_limit, worker, started, seconds, message
  FROM runs JOIN proposals USING (trial) LEFT JOIN verdicts USING (trial) WHERE repeat = 0;
)",
    R"(
ALTER TABLE study ADD COLUMN dir TEXT;
ALTER TABLE proposals ADD COLUMN set_aside TEXT;
CREATE TABLE changes (position INTEGER PRIMARY KEY, trial INTEGER NOT NULL, text TEXT NOT NULL);
DROP VIEW trials;
CREATE VIEW trials AS
  SELECT trial AS number, state, value, params, metrics, seed, parent, temperature, accepted,
         bar, forecast, breaks_limit, worker, started, seconds, message, set_aside
  FROM runs JOIN proposals USING (trial) LEFT JOIN verdicts USING (trial) WHERE repeat = 0;
)",
    R"(
ALTER TABLE study ADD COLUMN stop_code TEXT;
ALTER TABLE proposals ADD COLUMN exclusion_code TEXT;
ALTER TABLE runs ADD COLUMN outcome_code TEXT;
UPDATE study SET stop_code = CASE
    WHEN ending = 'the budget of trials is spent' THEN 'trial_budget'
    WHEN ending = 'the time budget is spent' THEN 'time_budget'
    WHEN ending = 'the space is used up' THEN 'space_exhausted'
    WHEN ending = 'the target is reached' THEN 'target_reached'
    WHEN ending GLOB '* in a row brought no progress' THEN 'no_improvement'
    WHEN ending = 'its caller closed it' THEN 'caller_closed'
    ELSE 'unknown' END
  WHERE ending IS NOT NULL;
UPDATE proposals SET exclusion_code = CASE
    WHEN set_aside = 'it lies outside the space' THEN 'outside_space'
    WHEN set_aside GLOB 'its * is not known' THEN 'missing_parameter'
    WHEN set_aside GLOB 'it had a * of its own' THEN 'removed_parameter'
    WHEN set_aside = 'it failed before the program was changed' THEN 'program_changed'
    ELSE 'unknown' END
  WHERE set_aside IS NOT NULL;
UPDATE runs SET outcome_code = CASE
    WHEN breaks_limit THEN 'limit_violated'
    WHEN state = 'complete' THEN 'truncated'
    ELSE 'unknown' END
  WHERE state = 'failed' OR breaks_limit OR message IS NOT NULL;
DROP VIEW trials;
CREATE VIEW trials AS
  SELECT trial AS number, state, value, params, metrics, seed, parent, temperature, accepted,
         bar, forecast, breaks_limit, worker, started, seconds, message, set_aside, outcome_code,
         exclusion_code
  FROM runs JOIN proposals USING (trial) LEFT JOIN verdicts USING (trial) WHERE repeat = 0;
)",
    // Some version 3 databases already have `env_history`.
    R"(
CREATE TABLE IF NOT EXISTS env_history (
  name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (name, value));
CREATE TABLE pauses (
  trial INTEGER PRIMARY KEY, step INTEGER NOT NULL, progress REAL, forecast REAL NOT NULL,
  seconds REAL NOT NULL, resume_index INTEGER, proposal_count INTEGER, curves_known INTEGER,
  bar REAL, verdict_position INTEGER UNIQUE);
CREATE TABLE plans (trial INTEGER PRIMARY KEY, plan TEXT NOT NULL);
ALTER TABLE proposals ADD COLUMN generator TEXT;
ALTER TABLE proposals ADD COLUMN distributions TEXT;
ALTER TABLE runs ADD COLUMN user_attrs TEXT;
ALTER TABLE runs ADD COLUMN start_time REAL;
ALTER TABLE winners ADD COLUMN estimate REAL;
DROP VIEW trials;
CREATE VIEW trials AS
  SELECT trial AS number, state, value, params, metrics, seed, parent, temperature, accepted,
         bar, forecast, breaks_limit, worker, started, seconds, message, set_aside, outcome_code,
         exclusion_code, generator, distributions, user_attrs
  FROM runs JOIN proposals USING (trial) LEFT JOIN verdicts USING (trial) WHERE repeat = 0;
)"});

}  // namespace lehr
