// Tests of search space parsing, sampling, moves and enumeration.
#include <map>
#include <set>

#include "search_spaces/moves.h"
#include "search_spaces/unvisited_points.h"
#include "tests/test_utils.h"

namespace lehr {
namespace {

// Has every kind of parameter. Dependent parameters precede those that they depend on.
constexpr const char* kMixedSpace = R"({
  "momentum": {"type": "float", "low": 0.5, "high": 0.99, "when": {"solver": ["sgd"]}},
  "filters": {"type": "list", "length": "kernels", "item": {"type": "int", "low": 8, "high": 64, "step": 8}},
  "rate": {"type": "float", "low": 1e-4, "high": 0.1, "log": true, "start": 0.001},
  "dropout": {"type": "float", "low": 0, "high": 0.55, "step": 0.1},
  "epochs": {"type": "int", "low": 5, "high": 60},
  "batch": {"type": "ordinal", "values": [16, 24, 32, 64, 128]},
  "solver": {"type": "choice", "values": ["adam", "sgd"]},
  "kernels": {"type": "list", "length": {"low": 1, "high": 4},
              "item": {"type": "ordinal", "values": [3, 5, 7]}, "start": [7, 3]}})";

void expect_valid_point(const Space& space, const Point& point) {
  const Json params = space.decode_point(point);
  EXPECT_EQ(space.encode_params(Json::parse(dump_json(params))), point) << params;
  EXPECT_EQ(params.contains("momentum"), params["solver"] == "sgd");
  EXPECT_EQ(params["kernels"].size(), params["filters"].size());
  EXPECT_TRUE(params["epochs"].is_number_integer());
  EXPECT_THAT(params["dropout"].get<double>(), testing::AnyOf(0, 0.1, 0.2, 0.3, 0.4, 0.5));
  EXPECT_THAT(params["rate"].get<double>(), testing::AllOf(testing::Ge(1e-4), testing::Le(0.1)));
  for (const Json& filters : params["filters"]) EXPECT_EQ(filters.get<int>() % 8, 0);
}

TEST(Space, SamplesAndMovesAreValidPoints) {
  const Space space = make_space(kMixedSpace);
  Random random(1);
  Point current = space.get_start_point();
  for (int i = 0; i < 1000 && !HasFailure(); ++i) {
    const Point sample = space.sample_point(random);
    expect_valid_point(space, sample);
    expect_valid_point(space, current = make_percent_move(space, current, random));
    expect_valid_point(space, current = make_local_move(space, current, 0.5, random));
    expect_valid_point(space, make_crossover_move(space, current, sample, 0.1, random));
  }
}

TEST(Space, StartPointUsesStartValuesOrMidpoints) {
  const Space space = make_space(kMixedSpace);
  const Json start = space.decode_point(space.get_start_point());
  EXPECT_EQ(start["rate"], 0.001);
  EXPECT_EQ(start["kernels"], Json({7, 3}));
  EXPECT_EQ(start["batch"], 32);
  EXPECT_EQ(start["solver"], "adam");
}

TEST(Space, SamplingIsUniformOnEachScale) {
  const Space space = make_space(kMixedSpace);
  constexpr int kSampleCount = 12'000;
  Random random(2);
  std::map<double, int> decade_counts;
  std::map<double, int> dropout_counts;
  for (int i = 0; i < kSampleCount; ++i) {
    const Json params = space.decode_point(space.sample_point(random));
    ++decade_counts[std::floor(std::log10(params["rate"].get<double>()))];
    ++dropout_counts[params["dropout"]];
  }
  for (const auto& [decade, count] : decade_counts)
    EXPECT_NEAR(count, kSampleCount / 3.0, 200) << decade;
  for (const auto& [value, count] : dropout_counts)
    EXPECT_NEAR(count, kSampleCount / 6.0, 160) << value;
}

TEST(Moves, PercentMoveChangesEachParameterByOneToFivePercent) {
  const Space space = make_space(kMixedSpace);
  const Json from = space.decode_point(space.get_start_point());
  Random random(3);
  std::set<std::size_t> lengths;
  for (int i = 0; i < 500; ++i) {
    const Json to = space.decode_point(make_percent_move(space, space.get_start_point(), random));
    EXPECT_NEAR(std::abs(to["rate"].get<double>() / 0.001 - 1), 0.03, 0.02 + 1e-12);
    EXPECT_THAT(std::abs(to["epochs"].get<int>() - from["epochs"].get<int>()),
                testing::AnyOf(1, 2));
    EXPECT_THAT(to["batch"].get<int>(), testing::AnyOf(24, 64));
    const Json& kernels = to["kernels"];
    lengths.insert(kernels.size());
    int changed_count = 0;
    for (std::size_t layer = 0; layer < std::min<std::size_t>(2, kernels.size()); ++layer) {
      for (const char* list : {"kernels", "filters"})
        changed_count += to[list][layer] != from[list][layer] ? 1 : 0;
    }
    EXPECT_EQ(changed_count, kernels.size() == 2 ? 1 : 0) << kernels;
  }
  EXPECT_EQ(lengths, (std::set<std::size_t>{1, 2, 3}));
}

TEST(UnvisitedPoints, YieldsEachFeasiblePointOnce) {
  const Space space = make_space(
      R"({"a": {"type": "choice", "values": ["x", "y"]},
          "b": {"type": "int", "low": 1, "high": 3, "when": {"a": "y"}},
          "c": {"type": "list", "length": {"low": 0, "high": 2}, "item": {"type": "int", "low": 0, "high": 1}}})",
      R"(["b != 2"])");
  for (const bool use_grid : {true, false}) {
    UnvisitedPoints unvisited(space);
    Random random(4);
    std::set<std::string> seen;
    while (const auto point =
               use_grid ? unvisited.peek_grid_point() : unvisited.sample_point(random)) {
      ASSERT_TRUE(seen.insert(dump_json(space.decode_point(*point))).second);
      unvisited.mark_visited(*point);
    }
    EXPECT_EQ(seen.size(), (1 + 2) * (1 + 2 + 4));
  }
}

TEST(Space, IntegersAreExactTo64Bits) {
  const Space space = make_space(R"({
      "narrow": {"type": "int", "low": 9007199254740993, "high": 9007199254740996, "step": 2},
      "wide": {"type": "int", "low": 0, "high": 18446744073709551615},
      "choice": {"type": "choice", "values": [9007199254740992, 9007199254740993]}})");
  for (const std::uint64_t wide : {1234567890123456789UL, 1234567890123456790UL, ~0UL, ~0UL - 1}) {
    const Json params{{"narrow", 9007199254740995}, {"wide", wide}, {"choice", 9007199254740993}};
    EXPECT_EQ(dump_json(space.decode_point(get_or_throw(space.encode_params(params)))),
              dump_json(params));
  }
  const Domain& narrow = space.get_axes()[0].domain;
  EXPECT_EQ(narrow.format_description(), "9007199254740993 to 9007199254740995 in steps of 2");
  EXPECT_FALSE(narrow.encode_value(9007199254740994));
  Random random(0);
  for (int i = 0; i < 100; ++i) {
    const Point point = space.sample_point(random);
    EXPECT_EQ(space.encode_params(space.decode_point(point)), point);
  }
}

TEST(Space, LargeIntegerStepsHaveOneCoordinatePerValue) {
  const Space space = make_space(R"({"n": {"type": "int", "low": 100000000000000003,
      "high": 9000000000000000000, "step": 100000000000000007}})");
  FeasibleGridIterator grid(space, 2);
  for (std::int64_t i = 0; i < 89; ++i) {
    const Point point = get_or_throw(grid.get_next_point());
    const Json params{{"n", 100000000000000003 + i * 100000000000000007}};
    EXPECT_EQ(dump_json(space.decode_point(point)), dump_json(params));
    EXPECT_EQ(space.encode_params(params), point);
  }
  EXPECT_FALSE(grid.get_next_point());
}

TEST(Space, NullIsValidAsStartAndInCondition) {
  const Space space = make_space(R"({"a": {"type": "choice", "values": [1, null], "start": null},
      "b": {"type": "choice", "values": [2], "when": {"a": null}}})");
  EXPECT_EQ(dump_json(space.decode_point(space.get_start_point())), R"({"a":null,"b":2})");
}

TEST(UnvisitedPoints, GridSkipsPointsThatDifferFromVisitedOnesByRounding) {
  const auto list_grid = [](const std::string& range, int resolution, double visited) {
    const Space space = make_space(R"({"x": {"type": "float", )" + range + "}}");
    UnvisitedPoints unvisited(space, {}, resolution);
    unvisited.mark_visited({visited});
    std::vector<double> values;
    while (const auto point = unvisited.peek_grid_point()) {
      values.push_back((*point)[0]);
      unvisited.mark_visited(*point);
    }
    return values;
  };
  const std::string log_range = R"("low": 1e-5, "high": 0.1, "log": true)";
  for (const double visited : {0.001, 0.0010000000000000002, 0.0009999999999999994})
    EXPECT_THAT(list_grid(log_range, 5, visited), testing::ElementsAre(1e-5, 1e-4, 0.01, 0.1));
  EXPECT_THAT(list_grid(R"("low": -0.1, "high": 0.3)", 5, -1.4e-17),
              testing::ElementsAre(-0.1, 0.1, 0.2, 0.3));
  EXPECT_THAT(list_grid(R"("low": 0, "high": 1)", 2, 1e-20), testing::ElementsAre(0, 1));
  EXPECT_THAT(list_grid(R"("low": 1e9, "high": 1000000000.001)", 5, 1e9), testing::SizeIs(4));
}

TEST(Space, InvalidParameterErrorNamesCause) {
  const std::map<std::string, std::string> cases{
      {R"({"type": "float", "low": 0, "high": 1, "log": true})",
       "space.x: low is 0, but a log scale needs low > 0"},
      {R"({"type": "float", "low": 2, "high": 1})",
       "low is 2 and high is 1, but low must be <= high"},
      {R"({"type": "flaot"})", "did you mean 'float'?"},
      {R"({"type": "int", "low": 0.5, "high": 3})", "space.x.low: is 0.5, but must be an integer"},
      {R"({"type": "int", "low": 1})", "space.x.high: is missing"},
      {R"({"type": "int", "low": 1, "high": 9, "step": 2, "start": 4})",
       "4 is not among the values"},
      {R"({"type": "int", "low": 1, "hihg": 3})", "did you mean 'high'?"},
      {R"({"type": "choice", "values": []})", "at least one value"},
      {R"({"type": "choice", "values": [1, 1.0]})", "listed twice"},
      {R"({"type": "choice", "values": [1], "when": {"y": [1]}})", "'y' is not a parameter"},
      {R"({"type": "choice", "values": [1], "when": {"x": [1]}})", "circular dependency: 'x'"},
      {R"({"type": "list", "length": 1000, "item": {}})", "at most 100"},
      {"3", "must be a mapping"}};
  for (const auto& [parameter, message] : cases) {
    EXPECT_THAT([&] { make_space(R"({"x": )" + parameter + "}"); }, throws_input_error(message));
  }
}

TEST(Space, InfeasibleStartPointOrSpaceIsRejected) {
  const auto check_space = [](const std::string& extra_keys, const std::string& constraint) {
    const std::string text = R"({"x": {"type": "int", "low": 1, "high": 9)" + extra_keys + "}}";
    check_feasible(make_space(text, dump_json(constraint)), Field(Json::parse(text), "space"));
  };
  EXPECT_NO_THROW(check_space("", "x > 8"));
  EXPECT_THAT([&] { check_space(R"(, "start": 2)", "x > 8"); },
              throws_input_error(
                  "the start point {\"x\":2} is infeasible: constraint 'x > 8' is violated"));
  EXPECT_THAT([&] { check_space("", "x > 9"); }, throws_input_error("no feasible point was found"));
}

}  // namespace
}  // namespace lehr
