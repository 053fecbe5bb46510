// Migration of databases that released versions wrote.
#include "studies/config/study_file.h"
#include "studies/store/schema.h"
#include "studies/store/study_directory.h"
#include "tests/test_utils.h"

namespace lehr {
namespace {

/// The fixture has 24 trials, of which 16 are excluded, and was stopped by its trial budget.
class SchemaMigrationTest : public testing::Test {
 protected:
  void SetUp() override {
    fs::copy_file(fs::path(LEHR_FIXTURES_DIRECTORY) / "study-2-finished.db", database_path);
  }

  void execute_sql(const std::string& sql) {
    SQLite::Database(database_path.string(), SQLite::OPEN_READWRITE).exec(sql);
  }

  int read_schema_version() {
    return SQLite::Database(database_path.string()).execAndGet("PRAGMA user_version").getInt();
  }

  static std::map<ExclusionCode, std::vector<int>> group_by_exclusion(StudyReader& reader) {
    std::map<ExclusionCode, std::vector<int>> numbers_by_code;
    for (const Trial& trial : reader.read_trials()) {
      if (trial.exclusion) numbers_by_code[trial.exclusion->code].push_back(trial.get_number());
    }
    return numbers_by_code;
  }

  TemporaryDirectory directory;
  fs::path database_path = get_database_path(directory.get_path());
  std::map<ExclusionCode, std::vector<int>> expected_exclusions{
      {ExclusionCode::outside_space, {10, 11}},
      {ExclusionCode::missing_parameter, {8, 12, 14, 15, 18}},
      {ExclusionCode::removed_parameter, {6, 7, 16, 19}},
      {ExclusionCode::program_changed, {0, 1, 2, 3, 4}}};
};

TEST_F(SchemaMigrationTest, ReaderBackfillsCodesWithoutModifyingFile) {
  const std::string original_bytes = read_file(database_path);
  StudyReader reader(directory.get_path());
  reader.check_integrity();
  EXPECT_EQ(reader.read_trials().size(), 24);
  EXPECT_EQ(group_by_exclusion(reader), expected_exclusions);
  EXPECT_EQ(reader.read_study().stop_reason,
            (StopReason{StopCode::trial_budget, "the budget of trials is spent"}));
  EXPECT_EQ(reader.read_trial(5).run.outcome.code, OutcomeCode::none);
  EXPECT_EQ(reader.read_trial(7).run.outcome.code, OutcomeCode::unknown);
  EXPECT_EQ(reader.read_trial(23).run.outcome.code, OutcomeCode::limit_violated);
  EXPECT_EQ(read_file(database_path), original_bytes);
}

TEST_F(SchemaMigrationTest, MapsEachReleasedStopMessageToItsCode) {
  const std::map<std::string, StopCode> code_by_message{
      {"the time budget is spent", StopCode::time_budget},
      {"the space is used up", StopCode::space_exhausted},
      {"the target is reached", StopCode::target_reached},
      {"1 trial in a row brought no progress", StopCode::no_improvement},
      {"20 trials in a row brought no progress", StopCode::no_improvement},
      {"its caller closed it", StopCode::caller_closed},
      {"any other text", StopCode::unknown}};
  for (const auto& [message, code] : code_by_message) {
    execute_sql("UPDATE study SET ending = '" + message + "'");
    EXPECT_EQ(StudyReader(directory.get_path()).read_study().stop_reason,
              (StopReason{code, message}));
  }
  execute_sql("UPDATE study SET ending = NULL");
  EXPECT_FALSE(StudyReader(directory.get_path()).read_study().stop_reason);
}

TEST_F(SchemaMigrationTest, CompleteRunWithMessageIsTruncated) {
  execute_sql("UPDATE runs SET message = 'cut short after step 3: time ran out' WHERE trial = 5");
  EXPECT_EQ(StudyReader(directory.get_path()).read_trial(5).run.outcome.code,
            OutcomeCode::truncated);
}

TEST_F(SchemaMigrationTest, StoreMigratesFileAndSpaceChangeKeepsProgramChangeExclusions) {
  StudyFile file("the stored study", StudyReader(directory.get_path()).read_study().definition);
  file.apply_override("space.x.high=1", "--set");
  const Study study = parse_study(file.get_tree(), ".");
  EXPECT_EQ(read_schema_version(), 2);

  const StudyDirectory study_directory(directory.get_path(), study, "", false);
  StudyStore store(directory.get_path(), study, study_directory.get_store_options());
  EXPECT_EQ(read_schema_version(), std::ssize(kSchemaSteps));
  // Trials 10 and 11 are inside the wider range, but have no value for parameter z.
  expected_exclusions.erase(ExclusionCode::outside_space);
  expected_exclusions[ExclusionCode::missing_parameter] = {8, 10, 11, 12, 14, 15, 18};
  EXPECT_EQ(group_by_exclusion(store), expected_exclusions);
}

}  // namespace
}  // namespace lehr
