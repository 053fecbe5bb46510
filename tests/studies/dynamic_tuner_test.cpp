// Dynamic spaces, external trials and resumed attempts, through the ask-and-tell API.
#include <fmt/format.h>

#include "lehr/stored_study.h"
#include "lehr/tuner.h"
#include "studies/analysis/study_analysis.h"
#include "tests/test_utils.h"

namespace lehr {
namespace {

class DynamicTunerTest : public testing::Test {
 protected:
  Tuner open_tuner(const std::string& extra_yaml = "", const std::string& name = "study") {
    return Tuner("objective: {goal: minimize}\nspace: dynamic\n" + extra_yaml, get_path(name));
  }

  fs::path get_path(const std::string& name = "study") { return directory.get_path() / name; }

  static Json make_range(double low, double high) {
    return {{"type", "float"}, {"low", low}, {"high", high}};
  }

  static int ask_number(Tuner& tuner) { return get_or_throw(tuner.ask()).number; }

  /// Has a branch, and a range that depends on an earlier value.
  static double evaluate_trial(Tuner& tuner, int trial) {
    const double x = tuner.suggest(trial, "x", make_range(0, 1));
    if (tuner.suggest(trial, "kind", {{"type", "choice"}, {"values", {"a", "b"}}}) == "a")
      return 10 * x + tuner.suggest(trial, "a", make_range(0, 1)).get<double>();
    return 9 * x + tuner.suggest(trial, "b", make_range(x, 2)).get<double>();
  }

  static void run_trials(Tuner& tuner) {
    while (const auto trial = tuner.ask())
      tuner.tell(trial->number, evaluate_trial(tuner, trial->number));
  }

  std::vector<Json> read_field(const char* key, const std::string& name = "study") {
    std::vector<Json> values;
    for (const Json& record : StoredStudy(get_path(name)).trials()) values.push_back(record[key]);
    return values;
  }

  TemporaryDirectory directory;
};

TEST_F(DynamicTunerTest, StudyInterruptedBetweenSuggestionsEqualsUninterruptedStudy) {
  const std::string budget = "budget: {trials: 10}";
  Tuner reference = open_tuner(budget, "reference");
  run_trials(reference);
  for (int expected_number = 0; expected_number < 10; ++expected_number) {
    {
      Tuner interrupted = open_tuner(budget);
      ASSERT_EQ(ask_number(interrupted), expected_number);
      interrupted.suggest(expected_number, "x", make_range(0, 1));
    }
    Tuner resumed = open_tuner(budget);
    resumed.tell(expected_number, evaluate_trial(resumed, ask_number(resumed)));
  }
  for (const char* key : {"params", "distributions", "value", "parent", "accepted", "generator"})
    EXPECT_EQ(read_field(key), read_field(key, "reference")) << key;
}

TEST_F(DynamicTunerTest, InvalidDistributionLeavesTrialOpenAndRepeatedNameKeepsValue) {
  Tuner tuner = open_tuner();
  const int trial = ask_number(tuner);
  EXPECT_THAT([&] { tuner.suggest(trial, "x", make_range(2, 1)); },
              throws_input_error("x: low is 2 and high is 1"));
  const Json value = tuner.suggest(trial, "x", make_range(0, 1));
  EXPECT_EQ(tuner.suggest(trial, "x", make_range(5, 6)), value);
  tuner.tell(trial, 1);
  EXPECT_EQ(read_field("params")[0], Json({{"x", value}}));
  EXPECT_EQ(read_field("distributions")[0], Json({{"x", make_range(0, 1)}}));
}

TEST_F(DynamicTunerTest, RepeatsReceiveStoredValuesAndOwnDirectories) {
  Tuner tuner = open_tuner("budget: {trials: 3}\nconfirm: {top: 2, seeds: 2}");
  std::map<int, double> value_by_trial;
  std::set<fs::path> directories;
  while (const auto run = tuner.ask()) {
    const double value = evaluate_trial(tuner, run->number);
    EXPECT_EQ(value_by_trial.try_emplace(run->number, value).first->second, value);
    directories.insert(run->directory);
    tuner.tell(run->number, value);
  }
  EXPECT_EQ(directories.size(), 7);
}

TEST_F(DynamicTunerTest, QueueRunsBeforeWarmStart) {
  Tuner parent = open_tuner("budget: {trials: 4}", "parent");
  run_trials(parent);
  Tuner tuner = open_tuner(
      fmt::format("budget: {{trials: 2}}\nqueue: [{{x: 0.125, kind: b, b: 1.5}}]\nwarm_start: {}",
                  get_path("parent").string()));
  run_trials(tuner);
  EXPECT_THAT(read_field("params"),
              testing::ElementsAre(Json({{"x", 0.125}, {"kind", "b"}, {"b", 1.5}}),
                                   parent.best()["params"]));
}

TEST_F(DynamicTunerTest, GridEndsAfterEveryPointRan) {
  // The last results are still delayed when the search runs out of points.
  Tuner tuner = open_tuner("budget: {trials: 20}\nworkers: 2\nreproducible: true\noptimizer: grid");
  std::set<int> values;
  while (const auto trial = tuner.ask()) {
    const int n = tuner.suggest(trial->number, "n", {{"type", "int"}, {"low", 1}, {"high", 3}});
    values.insert(n);
    tuner.tell(trial->number, n);
  }
  EXPECT_THAT(values, testing::ElementsAre(1, 2, 3));
  EXPECT_EQ(get_or_throw(StudyReader(get_path()).read_study().stop_reason).code,
            StopCode::space_exhausted);
}

TEST_F(DynamicTunerTest, FiniteSpaceSpendsItsBudgetOrEndsIfItHasNone) {
  const auto count_trials = [&](const std::string& settings, const std::string& name) {
    Tuner tuner = open_tuner(settings, name);
    while (const auto trial = tuner.ask()) {
      const int n = tuner.suggest(trial->number, "n", {{"type", "int"}, {"low", 1}, {"high", 3}});
      tuner.tell(trial->number, n);
    }
    return read_field("number", name).size();
  };
  EXPECT_EQ(count_trials("budget: {trials: 8}", "bounded"), 8);
  EXPECT_EQ(count_trials("", "unbounded"), 3);
}

TEST_F(DynamicTunerTest, LaterParameterGetsColumnAndImportance) {
  Tuner tuner = open_tuner("budget: {trials: 40}\noptimizer: random");
  tuner.tell(ask_number(tuner), 5);
  run_trials(tuner);
  StudyReader reader(get_path());
  EXPECT_EQ(reader.run_user_query("SELECT count(a) + count(b) FROM results").rows.at(0)[0], 39);
  const StudyAnalysis analysis(reader);
  ASSERT_EQ(analysis.get_importances().size(), 4);
  EXPECT_EQ(analysis.get_space().get_parameters()[0].name, "x");
  EXPECT_GT(analysis.get_importances()[0], 0.8);
}

TEST_F(DynamicTunerTest, ResumedAttemptKeepsEarlierStepsAndUserAttributes) {
  {
    Tuner tuner = open_tuner();
    const int trial = ask_number(tuner);
    tuner.set_user_attr(trial, "host", "first");
    tuner.set_user_attr(trial, "split", nullptr);
    for (const int step : {0, 1, 2}) tuner.report(trial, 10 - step, step);
  }
  Tuner tuner = open_tuner();
  const int trial = ask_number(tuner);
  tuner.set_user_attr(trial, "host", "second");
  for (const int step : {2, 3}) tuner.report(trial, 5 - step, step);
  tuner.tell(trial, 2);
  EXPECT_THAT(StudyReader(get_path()).read_learning_curve(0), testing::ElementsAre(10, 9, 3, 2));
  EXPECT_EQ(read_field("user_attrs")[0], Json({{"host", "second"}, {"split", nullptr}}));
}

TEST_F(DynamicTunerTest, ViolatedConstraintExcludesTrialFromBest) {
  Tuner tuner = open_tuner();
  for (const double violation : {1.0, 0.0}) {
    const int trial = ask_number(tuner);
    evaluate_trial(tuner, trial);
    tuner.set_constraint(trial, "size", violation);
    tuner.tell(trial, -violation);
  }
  EXPECT_THAT(read_field("outcome_code"), testing::ElementsAre("limit_violated", nullptr));
  EXPECT_EQ(tuner.best()["number"], 1);
}

TEST_F(DynamicTunerTest, AddedTrialsCountAndSurviveReopening) {
  const Json distributions{{"x", make_range(0, 1)}};
  {
    Tuner tuner = open_tuner("budget: {trials: 5}");
    Json record{{"params", {{"x", 0.5}}}, {"metrics", -1}};
    EXPECT_THAT([&] { tuner.add_trial(record); }, throws_input_error("'x' has no distribution"));
    record["distributions"] = distributions;
    EXPECT_EQ(tuner.add_trial(record), 0);
    // A value outside its distribution.
    record.update({{"params", {{"x", 7}}}, {"metrics", 3}, {"start_time", 1000}});
    EXPECT_EQ(tuner.add_trial(record), 1);
    tuner.add_trial(Json::parse(R"({"state": "pruned", "steps": [{"step": 0, "metrics": 4}]})"));
  }
  Tuner tuner = open_tuner("budget: {trials: 5}");
  run_trials(tuner);
  EXPECT_THAT(read_field("state"),
              testing::ElementsAre("complete", "complete", "pruned", "complete", "complete"));
  EXPECT_EQ(read_field("value")[2], 4);
  EXPECT_EQ(tuner.best()["number"], 0);
  StudyReader reader(get_path());
  EXPECT_EQ(reader.run_user_query("SELECT start_time FROM runs WHERE trial = 1").rows[0][0], 1000);
}

TEST_F(DynamicTunerTest, StudyFileErrorsNameTheRemedy) {
  EXPECT_THAT([&] { open_tuner("constraints: [x < 1]"); },
              throws_input_error("not allowed with `space: dynamic`"));
  EXPECT_THAT([&] { open_tuner("queue: [3]"); }, throws_input_error("expected a map"));
  EXPECT_THAT([] { Tuner("space: dinamic"); }, throws_input_error("or 'dynamic'"));
  EXPECT_THAT(
      [] { parse_study(Json::parse(R"({"name": "s", "space": "dynamic", "command": "c"})"), "."); },
      throws_input_error("'dynamic' requires `worker`"));
}

}  // namespace
}  // namespace lehr
