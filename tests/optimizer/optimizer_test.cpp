// Contract tests that run on every implementation of Optimizer.
#include <cmath>
#include <numeric>
#include <set>
#include <span>

#include "tests/optimizer/optimizer_driver.h"

namespace lehr {
namespace {

class OptimizerContractTest : public testing::TestWithParam<Kind> {
 protected:
  std::unique_ptr<Optimizer> create_optimizer(std::vector<Point> queued_points = {}) const {
    return make_optimizer({.kind = GetParam()},
                          {.space = &space, .queued_points = std::move(queued_points)});
  }
  static TrialResult evaluate_distance(const Point& point) {
    return {{std::hypot(point[0] - 2, point[1] - 5)}};
  }

  Space space = make_space(
      R"({"a": {"type": "int", "low": 1, "high": 8}, "b": {"type": "int", "low": 1, "high": 8}})",
      R"("a <= b")");
};

TEST_P(OptimizerContractTest, ProposesEachFeasiblePointOnceThenStops) {
  const auto history = run_optimizer(*create_optimizer(), evaluate_distance, 1000,
                                     GetParam() == Kind::classic ? 1 : 4);
  std::set<Point> points;
  for (const EvaluatedTrial& trial : history) {
    EXPECT_LE(trial.proposal.point[0], trial.proposal.point[1]);
    points.insert(trial.proposal.point);
  }
  EXPECT_EQ(points.size(), 36);
  EXPECT_EQ(history.size(), 36);
}

TEST_P(OptimizerContractTest, ReplayGivesSameNextProposal) {
  const auto history = run_optimizer(*create_optimizer(), evaluate_distance, 30);
  for (std::size_t replay_count = 0; replay_count < history.size(); ++replay_count)
    expect_same_after_replay(*create_optimizer(), history, replay_count);
}

TEST_P(OptimizerContractTest, ProposesQueuedPointsFirstWithoutDuplicates) {
  const auto history =
      run_optimizer(*create_optimizer({{7, 8}, {1, 1}, {7, 8}}), evaluate_distance, 1000);
  EXPECT_EQ(history.at(0).proposal.point, Point({7, 8}));
  EXPECT_EQ(history.at(1).proposal.point, Point({1, 1}));
  EXPECT_EQ(history.size(), 36);
}

TEST_P(OptimizerContractTest, FailedTrialIsNeverAccepted) {
  const auto evaluate_or_fail = [](const Point& point) {
    return point[0] < 6 ? TrialResult() : evaluate_distance(point);
  };
  const auto history = run_optimizer(*create_optimizer(), evaluate_or_fail, 36);
  EXPECT_EQ(history.size(), 36);
  for (const EvaluatedTrial& trial : history)
    EXPECT_TRUE(trial.result.is_complete() || trial.accepted != true);
}

TEST_P(OptimizerContractTest, SearchesWithinEqualityAndReplaysIt) {
  space = make_space(
      R"({"w": {"type": "list", "length": 5, "item": {"type": "float", "low": 0, "high": 1}}})",
      R"("sum(w) == 1")");
  const auto history = run_optimizer(*create_optimizer(), evaluate_distance, 16);
  ASSERT_EQ(history.size(), 16);
  for (const EvaluatedTrial& trial : history) {
    const Point& point = trial.proposal.point;
    EXPECT_NEAR(std::accumulate(point.begin() + 1, point.end(), 0.0), 1, 1e-13);
    if (trial.accepted && trial.proposal.number >= 4) {
      EXPECT_TRUE(trial.proposal.parent);
    }
  }
  expect_same_after_replay(*create_optimizer(), history, 10);
}

INSTANTIATE_TEST_SUITE_P(Kinds, OptimizerContractTest,
                         testing::Values(Kind::anneal, Kind::classic, Kind::random, Kind::grid));

TEST(GridSearch, LogRangeIsSpacedEvenlyOnLogScale) {
  const Space space =
      make_space(R"({"x": {"type": "float", "low": 0.001, "high": 10, "log": true}})");
  const auto grid = make_optimizer({.kind = Kind::grid}, {&space});
  const auto history =
      run_optimizer(*grid, [](const Point& /*point*/) { return TrialResult{{0}}; }, 100);
  ASSERT_EQ(history.size(), 5);
  for (int i = 0; i < 5; ++i) EXPECT_NEAR(std::log10(history[i].proposal.point[0]), i - 3, 1e-9);
}

}  // namespace
}  // namespace lehr
