// Column names and integers in trial filters, sort orders and the `results` view.
#include "studies/store/study_store.h"
#include "tests/test_utils.h"

namespace lehr {
namespace {

using testing::ElementsAre;

class ResultColumnsTest : public testing::Test {
 protected:
  /// Stores one complete trial, with the value 0, for each element of `rows`: {params, metrics}.
  /// Each parameter is a choice among the values that it has in `rows`.
  void add_trials(const std::string& rows_text) {
    const Json rows = Json::parse(rows_text);
    Study study = parse_study(Json::parse(R"({"name": "s", "objective": {"goal": "minimize"},
        "worker": ["w"], "space": {"x": {"type": "int", "low": 0, "high": 9}}})"),
                              ".");
    study.definition["space"] = Json::object();
    for (const Json& row : rows) {
      for (const auto& [name, value] : row[0].items())
        study.definition["space"][name]["values"].push_back(value);
    }
    store = std::make_unique<StudyStore>("", study);
    Trial trial;
    for (const Json& row : rows) {
      trial.params = row[0];
      trial.run.outcome = {RunState::complete, 0, row.size() > 1 ? row[1] : Json::object()};
      store->add_proposal(trial);
      store->start_run(trial.run);
      store->end_run(trial.run);
      ++trial.run.id.trial;
    }
  }

  std::vector<int> select_numbers(const std::string& where,
                                  const std::string& sort_key = "") const {
    std::vector<int> numbers;
    for (const Trial& trial : store->read_trials({.where = where, .sort_key = sort_key}))
      numbers.push_back(trial.get_number());
    return numbers;
  }

  Json query_first_row(const std::string& sql) const {
    return store->run_user_query(sql).rows.at(0);
  }

  std::unique_ptr<StudyStore> store;
};

TEST_F(ResultColumnsTest, UnknownColumnIsAnErrorInEveryQuotingStyle) {
  add_trials(R"([[{"model.depth": 1}], [{"model.depth": 5}]])");
  for (const std::string name : {"model.dept", R"("model.dept")", "`model.dept`", "[model.dept]"}) {
    EXPECT_THAT([&] { select_numbers(name + " > 2"); }, throws_input_error("model.dept"));
    EXPECT_THAT([&] { query_first_row("SELECT " + name + " FROM results"); },
                throws_input_error("model.dept"));
  }
  EXPECT_THAT([&] { select_numbers("", "model.dept"); },
              throws_input_error("did you mean 'model.depth'"));
  EXPECT_THAT([&] { select_numbers("seed = 0 AND 'model.depth' > 2"); },
              throws_input_error("is a string"));
}

TEST_F(ResultColumnsTest, FilterKeepsTheMeaningOfOtherSql) {
  add_trials(R"([[{"model.depth": 1, "max": "model.depth", "größe": 1, "window": 2}],
                 [{"model.depth": 5, "max": "b", "größe": 2, "window": 4}]])");
  for (const char* where :
       {"model.depth > 2", R"("model.depth" > 2)", "params.model.depth > 2", "max != 'model.depth'",
        "max(model.depth, 0) = 5 -- it's a comment", "params.größe = 2", "window > 3.5e0",
        "params ->> 'window' > 2", "number IN (SELECT runs.trial FROM runs WHERE trial = 1)"})
    EXPECT_THAT(select_numbers(where), ElementsAre(1)) << where;
}

TEST_F(ResultColumnsTest, ParameterAndMetricHideBuiltInColumn) {
  add_trials(R"([[{"temperature": 3}, {"seconds": 7}], [{"temperature": 2}, {"seconds": 9}]])");
  EXPECT_THAT(select_numbers("temperature > 2"), ElementsAre(0));
  EXPECT_THAT(select_numbers("SECONDS > 8"), ElementsAre(1));
  EXPECT_THAT(select_numbers("trial.temperature IS NULL", "temperature"), ElementsAre(1, 0));
  EXPECT_EQ(
      query_first_row(
          R"(SELECT temperature, "params.temperature", "trial.temperature", seconds FROM results)"),
      Json::parse("[3, 3, null, 7]"));
}

TEST_F(ResultColumnsTest, ParameterNamedStateIsAmbiguous) {
  add_trials(R"([[{"state": "a"}], [{"state": "b"}]])");
  EXPECT_THAT([&] { select_numbers("state = 'a'"); },
              throws_input_error("params.state or trial.state"));
  EXPECT_THAT([&] { query_first_row("SELECT state FROM results"); },
              throws_input_error("params.state"));
  EXPECT_THAT(select_numbers("params.state = 'b' AND trial.state = 'complete'"), ElementsAre(1));
}

TEST_F(ResultColumnsTest, NamesThatDifferOnlyInCaseAreDistinct) {
  add_trials(R"([[{"n": 1, "N": 20, "Seed": 5}], [{"n": 2, "N": 10, "Seed": 6}]])");
  EXPECT_THAT(select_numbers("N > 15"), ElementsAre(0));
  EXPECT_THAT(select_numbers("params.n = 2 AND Seed = 6 AND seed = 0"), ElementsAre(1));
  EXPECT_THAT(select_numbers("", "N"), ElementsAre(1, 0));
  EXPECT_THAT([&] { select_numbers("SEED = 6"); }, throws_input_error("ambiguous"));
  EXPECT_THAT([&] { query_first_row("SELECT N FROM results"); }, throws_input_error("params.N#2"));
  EXPECT_EQ(query_first_row(R"(SELECT "params.N#2", "params.Seed" FROM results)"),
            Json::parse("[20, 5]"));
}

TEST_F(ResultColumnsTest, IntegersAreExactTo64Bits) {
  add_trials(R"([[{"id": 18446744073709551615}], [{"id": 9007199254740993}],
      [{"id": 18446744073709551614}], [{"id": 9007199254740992}], [{"id": 9223372036854775808}]])");
  EXPECT_THAT(select_numbers("id = 9007199254740993"), ElementsAre(1));
  EXPECT_THAT(select_numbers("id = 18446744073709551614"), ElementsAre(2));
  EXPECT_THAT(select_numbers("id > 9223372036854775808"), ElementsAre(0, 2));
  EXPECT_THAT(select_numbers("", "id"), ElementsAre(3, 1, 4, 2, 0));
  EXPECT_EQ(dump_json(query_first_row("SELECT group_concat(id) FROM results WHERE number < 2")),
            R"(["18446744073709551615,9007199254740993"])");
}

}  // namespace
}  // namespace lehr
