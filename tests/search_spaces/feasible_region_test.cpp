// Tests of sampling, moves and grid enumeration in small feasible regions.
#include <fmt/format.h>

#include <cmath>
#include <set>

#include "search_spaces/grid_iterator.h"
#include "search_spaces/moves.h"
#include "search_spaces/unvisited_points.h"
#include "tests/test_utils.h"

namespace lehr {
namespace {

constexpr const char* kUnitFloat = R"({"type": "float", "low": 0, "high": 1})";
constexpr const char* kLogFloat = R"({"type": "float", "low": 1e-8, "high": 1, "log": true})";
constexpr const char* kPercentInteger = R"({"type": "int", "low": 0, "high": 100})";

/// Returns a space whose only parameter is the list `w`. Its items are the axes from 1 on.
Space make_list_space(const std::string& item, int length, const StringList& constraints) {
  return make_space(
      fmt::format(R"({{"w": {{"type": "list", "length": {}, "item": {}}}}})", length, item),
      dump_json(constraints));
}

std::vector<Point> sample_region(const Space& space, int count) {
  const RegionSampler sampler(space);
  Random random(1);
  std::vector<Point> points(count);
  for (Point& point : points) point = get_or_throw(sampler.sample_point(random));
  return points;
}

TEST(RegionSampler, SamplesAndMovesAreFeasibleAndDistinct) {
  const std::vector<Space> spaces{
      make_list_space(kUnitFloat, 30, {"sum(w) == 1"}),
      make_list_space(kUnitFloat, 12, {"sum(w) < 1"}),
      make_list_space(kUnitFloat, 5, {"sum(w) <= 1", "sum(w) >= 1"}),
      make_list_space(kUnitFloat, 5, {"0.999 <= sum(w) <= 1.001"}),
      make_list_space(kUnitFloat, 6, {"sum(w) == 1", "w[0] == 2 * w[1]", "w[2] > w[3] > 0.3"}),
      make_list_space(kUnitFloat, 4, {"w[0] ^ 2 + w[1] ^ 2 + w[2] ^ 2 + w[3] ^ 2 == 1"}),
      make_list_space(kUnitFloat, 8, {"sum(w) == 1", "max(w) <= 0.2"}),
      make_list_space(kLogFloat, 4, {"sum(w) == 1"}),
      make_list_space(kLogFloat, 3, {"w[0] == 3 * w[1]"}),
      make_list_space(kLogFloat, 3, {"w[0] * w[1] * w[2] == 1e-6"}),
      make_list_space(kPercentInteger, 10, {"sum(w) == 100"}),
      make_list_space(kPercentInteger, 6, {"2 * w[0] + 3 * w[1] + 7 * w[2] == 301", "sum(w) < 99"}),
      make_list_space(R"({"type": "float", "low": 0, "high": 1, "step": 0.05})", 8,
                      {"sum(w) == 1"}),
      make_list_space(R"({"type": "ordinal", "values": [1, 2, 4, 8, 16]})", 12, {"sum(w) == 30"})};
  for (std::size_t i = 0; i < spaces.size(); ++i) {
    SCOPED_TRACE(i);
    const Space& space = spaces[i];
    EXPECT_TRUE(space.has_small_region());
    const RegionSampler sampler(space);
    Random random(2);
    std::set<Point> points;
    for (const Point& point : sample_region(space, 30)) {
      EXPECT_FALSE(space.find_violation(point));
      EXPECT_EQ(space.encode_params(space.decode_point(point)), point);
      points.insert(point);
      const Point moved =
          sampler.repair_move(point, make_local_move(space, point, 0.1, random), random);
      if (!space.find_violation(moved)) points.insert(moved);
    }
    EXPECT_GE(points.size(), 40);
  }
}

// Each of n weights that sum to 1 has the distribution Beta(1, n - 1).
TEST(RegionSampler, SimplexIsSampledUniformly) {
  for (const auto& [constraint, exponent] : {std::pair("sum(w) == 1", 5), {"sum(w) <= 1", 6}}) {
    const std::vector<Point> points =
        sample_region(make_list_space(kUnitFloat, 6, {constraint}), 1000);
    for (std::size_t axis = 1; axis <= 6; ++axis) {
      const auto count =
          std::ranges::count_if(points, [&](const Point& point) { return point[axis] > 0.2; });
      EXPECT_NEAR(count, 1000 * std::pow(0.8, exponent), 50) << constraint;
    }
  }
}

TEST(RegionSampler, LogScaleIsSampledUniformly) {
  const auto points = sample_region(make_list_space(kLogFloat, 3, {"sum(w) <= 1"}), 1000);
  EXPECT_NEAR(std::ranges::count_if(points, [](const Point& point) { return point[1] < 1e-4; }),
              500, 50);
}

TEST(RegionSampler, ReachesEveryChoiceAndListLength) {
  const Space space =
      make_space(fmt::format(R"({{"mode": {{"type": "choice", "values": ["free", "mix"]}},
          "w": {{"type": "list", "length": {{"low": 2, "high": 4}}, "item": {}}}}})",
                             kUnitFloat),
                 R"("mode == 'free' or sum(w) == 1")");
  UnvisitedPoints unvisited(space);
  Random random(0);
  std::set<std::pair<double, double>> contexts;
  for (int i = 0; i < 100; ++i) {
    const Point point = get_or_throw(unvisited.sample_point(random));
    contexts.emplace(point[0], point[1]);
  }
  EXPECT_EQ(contexts.size(), 6);
}

TEST(RegionSampler, LargeRegionUsesRejectionSampling) {
  EXPECT_FALSE(make_list_space(kUnitFloat, 3, {"sum(w) <= 1"}).has_small_region());
}

TEST(UnvisitedPoints, ContinuousRegionIsExhaustedOnlyIfItIsFinite) {
  Random random(0);
  const Space single_point = make_list_space(kUnitFloat, 2, {"sum(w) == 1", "w[0] == w[1]"});
  UnvisitedPoints finite(single_point);
  finite.mark_visited({2, 0.5, 0.5});
  EXPECT_FALSE(finite.sample_point(random));

  const Space curve =
      make_list_space(kUnitFloat, 3, {"sum(w) == 1.2", "w[0] ^ 2 + w[1] ^ 2 + w[2] ^ 2 == 0.56"});
  UnvisitedPoints infinite(curve);
  infinite.mark_visited({3, 0.2, 0.4, 0.6});
  EXPECT_THAT([&] { infinite.sample_point(random); }, throws_input_error("some may remain"));
}

std::vector<Point> list_feasible_grid(const Space& space, int resolution) {
  std::vector<Point> points;
  for (FeasibleGridIterator grid(space, resolution); const auto point = grid.get_next_point();)
    points.push_back(*point);
  return points;
}

TEST(FeasibleGridIterator, MatchesFilteredGrid) {
  for (const std::string constraint :
       {"x + y <= 0.3", "x > y", "x - y == 0.1 or n == 2", "n * x >= 0.2 and size != 4",
        "size == 'auto' or size * n < 6", "sum(w) == 2", "len(w) == 2 and w[1] > n", "n % 2 == 1",
        "x / y > 1", "(x - 0.2) ^ 2 < 0.01", "max(x, y) < min(w)", "abs(x - y) > 0.2", "1 > 2",
        "not (n < 2 or y >= 0.2)", "w[n] == 0", "fixed > 1", "nested > x"}) {
    const Space space = make_space(R"({
        "x": {"type": "float", "low": 0, "high": 0.3, "step": 0.1},
        "size": {"type": "choice", "values": ["auto", 2, 4]},
        "n": {"type": "int", "low": -1, "high": 2, "when": {"size": [2, 4]}},
        "fixed": {"type": "int", "low": 1, "high": 1, "when": {"n": 2}},
        "w": {"type": "list", "length": {"low": 0, "high": 2}, "item": {"type": "int", "low": 0, "high": 1}},
        "nested": {"type": "ordinal", "values": [0, 0.2], "when": {"fixed": 1}},
        "y": {"type": "float", "low": 0, "high": 0.3}})",
                                   dump_json(StringList{constraint, "x + y != 0.4"}));
    std::vector<Point> expected;
    for (GridIterator grid(space, 4); const auto point = grid.get_next_point();) {
      if (!space.find_violation(*point)) expected.push_back(*point);
    }
    EXPECT_EQ(list_feasible_grid(space, 4), expected) << constraint;
  }
}

TEST(FeasibleGridIterator, SkipsLargeInfeasibleRanges) {
  // 4 quarters can be distributed over 10 weights in C(13, 4) ways.
  EXPECT_EQ(list_feasible_grid(make_list_space(kUnitFloat, 10, {"sum(w) == 1"}), 5).size(), 715);
  const Space wide = make_space(R"({"n": {"type": "int", "low": 0, "high": 1000000000000}})",
                                R"("n > 999999999998")");
  EXPECT_EQ(list_feasible_grid(wide, 5), (std::vector<Point>{{999999999999}, {1e12}}));

  Json parameters;
  for (int i = 0; i < 30; ++i) parameters[fmt::format("p{}", i)] = Json::parse(kUnitFloat);
  const Space space = make_space(dump_json(parameters), R"("(p0 + p29) % 2 == 1.5")");
  const Point first = get_or_throw(FeasibleGridIterator(space, 5).get_next_point(1000));
  EXPECT_EQ(std::pair(first.front(), first.back()), std::pair(0.5, 1.0));
}

TEST(FeasibleGridIterator, CheckLimitIsAnErrorRatherThanExhaustion) {
  const Space space = make_list_space(kUnitFloat, 20, {"sum(w) % 21 == 20"});
  EXPECT_THAT([&] { FeasibleGridIterator(space, 5).get_next_point(1000); },
              throws_input_error("unevaluated points may remain"));
}

}  // namespace
}  // namespace lehr
