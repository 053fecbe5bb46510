#include "tests/studies/store_fixture.h"

namespace lehr {
namespace {

using StudyStoreTest = StudyStoreFixture;

TEST_F(StudyStoreTest, ReaderSeesOnlyCommittedWrites) {
  add_finished_run({0}, 0.5);
  EXPECT_TRUE(StudyReader(directory.get_path()).read_trials().empty());
  store->commit(1);
  EXPECT_EQ(StudyReader(directory.get_path()).read_trials().at(0).run.outcome.value, 0.5);
}

TEST_F(StudyStoreTest, OpenReaderKeepsSnapshotAndDoesNotBlockCommit) {
  StudyReader open_reader(directory.get_path());
  EXPECT_TRUE(open_reader.read_trials().empty());
  add_finished_run({0}, 0.5);
  store->commit(1);
  EXPECT_TRUE(open_reader.read_trials().empty());
  EXPECT_EQ(StudyReader(directory.get_path()).read_trials().size(), 1);
}

TEST_F(StudyStoreTest, FinishedRunIsImmutable) {
  add_finished_run({0}, 0.5);
  EXPECT_THROW(store->start_run({{0}}), std::logic_error);
  EXPECT_THROW(store->end_run({.id = {0}, .outcome = {RunState::complete, 0.9}}), std::logic_error);
  EXPECT_EQ(store->read_trial(0).run.outcome.value, 0.5);
}

TEST_F(StudyStoreTest, RunOfTerminatedRunnerIsInterruptedAndKeepsStepsUntilTheyAreRepeated) {
  const fs::path& path = directory.get_path();
  start_run({0});
  store->add_step({0}, 0, {1, 0.1, Json::object()});
  store->commit(1);
  EXPECT_EQ(StudyReader(path).count_by_state().at(RunState::running), 1);
  EXPECT_THAT([&] { const RunnerLock second_lock(path); }, throws_input_error("already running"));
  store.reset();
  lock.reset();
  EXPECT_EQ(StudyReader(path).count_by_state().at(RunState::interrupted), 1);

  lock = std::make_unique<RunnerLock>(path);
  store = std::make_unique<StudyStore>(path, study);
  start_run({0});
  store->truncate_steps({0}, 2);
  EXPECT_EQ(store->read_steps({0}).size(), 1);
  store->truncate_steps({0}, 1);
  EXPECT_TRUE(store->read_steps({0}).empty());
}

TEST_F(StudyStoreTest, OutcomeCodeIsStoredAndClearedOnRestart) {
  const auto read_stored_code = [&] {
    return store->run_user_query("SELECT outcome_code FROM trials").rows.at(0)[0];
  };
  start_run({0});
  store->end_run(
      {.id = {0}, .outcome = {.state = RunState::interrupted, .code = OutcomeCode::killed}});
  EXPECT_EQ(store->read_trial(0).run.outcome.code, OutcomeCode::killed);
  EXPECT_EQ(read_stored_code(), "killed");

  start_run({0});
  EXPECT_EQ(store->read_trial(0).run.outcome.code, OutcomeCode::none);
  store->end_run({.id = {0}, .outcome = {RunState::complete, 0.5}});
  EXPECT_TRUE(read_stored_code().is_null());
}

TEST_F(StudyStoreTest, StopReasonIsStoredAndClearedOnReopening) {
  const StopReason reason{StopCode::target_reached, "any text"};
  store->set_stop_reason(reason);
  store->commit(1);
  EXPECT_EQ(store->read_study().stop_reason, reason);
  EXPECT_FALSE(store->read_study().is_budget_limited());

  store.reset();
  store = std::make_unique<StudyStore>(directory.get_path(), study);
  EXPECT_FALSE(store->read_study().stop_reason);
  EXPECT_TRUE(store->run_user_query("SELECT stop_code FROM study").rows.at(0)[0].is_null());
}

TEST_F(StudyStoreTest, UserQueriesAreReadOnly) {
  StudyReader reader(directory.get_path());
  const auto query_value = [&](const std::string& sql) {
    return reader.run_user_query(sql).rows.at(0)[0];
  };
  EXPECT_EQ(query_value("SELECT source FROM study; -- a comment"), "text");
  EXPECT_EQ(query_value("SELECT count(*) FROM study, json_each(definition, '$.space')"), 1);
  const std::string copy_path = (directory.get_path() / "copy.db").string();
  for (const std::string& sql :
       StringList{"DELETE FROM runs", "DROP TABLE runs", "PRAGMA user_version = 9", "COMMIT",
                  "CREATE TEMP TABLE t (a)", "ATTACH '" + copy_path + "' AS c",
                  "VACUUM INTO '" + copy_path + "'"}) {
    EXPECT_THAT([&] { reader.run_user_query(sql); }, throws_input_error("read-only")) << sql;
  }
  EXPECT_THAT([&] { reader.run_user_query("SELECT 1; DELETE FROM runs"); },
              throws_input_error("expected one statement"));
  EXPECT_FALSE(fs::exists(copy_path));
}

TEST(ResultsView, PrefixesParameterNamedLikeStatusCodeColumn) {
  const Json tree = Json::parse(R"({"name": "s", "objective": {"goal": "minimize"},
      "worker": ["w"], "space": {"outcome_code": {"type": "int", "low": 0, "high": 9}}})");
  StudyStore store("", parse_study(tree, "."));
  EXPECT_THAT(
      store.run_user_query("SELECT * FROM results").columns,
      testing::IsSupersetOf({"trial.outcome_code", "exclusion_code", "params.outcome_code"}));
}

TEST(Database, RejectsForeignAndNewerFilesWithoutModifyingThem) {
  const std::map<std::string, std::string> message_by_sql{
      {"CREATE TABLE t (a)", "not a lehr database"},
      {"PRAGMA application_id = 0x6c656872; PRAGMA user_version = 99; CREATE TABLE t (a)",
       "use a newer lehr"}};
  for (const auto& [sql, message] : message_by_sql) {
    const TemporaryDirectory directory;
    const fs::path path = directory.write_file("study.db", "");
    SQLite::Database(path.string(), SQLite::OPEN_READWRITE).exec(sql);
    const std::string original_bytes = read_file(path);
    EXPECT_THAT([&] { const Database database(path, Database::Access::write); },
                throws_input_error(message));
    EXPECT_EQ(read_file(path), original_bytes);
  }
}

}  // namespace
}  // namespace lehr
