// Tests of the pruning rule on synthetic learning curves.
#include "optimizer/pruner.h"

#include <cmath>
#include <functional>

#include "optimizer/paused_trials.h"
#include "tests/test_utils.h"

namespace lehr {
namespace {

using LossFunction = std::function<double(double step)>;

double compute_constant_loss(double /*step*/) { return 0.9; }
double compute_late_drop_loss(double step) { return step < 15 ? 0.9 : 0.05; }

LearningCurve make_learning_curve(const LossFunction& loss, int step_count) {
  LearningCurve curve;
  for (int step = 1; step <= step_count; ++step) curve.add_loss(loss(step));
  return curve;
}

TEST(LearningCurveTest, TrendOfLogarithmicCurveIsExact) {
  for (const int step_count : {4, 16, 4096}) {
    const CurveTrend trend =
        make_learning_curve([](double t) { return 20 - std::log2(t); }, step_count)
            .compute_trend(0.5);
    EXPECT_NEAR(trend.loss, 21 - std::log2(step_count), 1e-9);
    EXPECT_NEAR(trend.gain_per_doubling, 1, 1e-9);
    EXPECT_EQ(trend.noise, 0);
  }
}

TEST(LossForecastTest, ProbabilityMatchesStudentQuantiles) {
  const LossForecast forecast{.mean = 3, .scale = 2};
  EXPECT_EQ(forecast.compute_probability_below(3), 0.5);
  EXPECT_NEAR(forecast.compute_probability_below(3 - 2 * 2.132), 0.05, 1e-4);
  EXPECT_NEAR(forecast.compute_probability_below(3 + 2 * 2.776), 0.975, 1e-4);
}

TEST(PruningOptionsTest, ParsesBooleansAndMappings) {
  const auto parse_options = [](const char* text) {
    const Json tree = Json::parse(text);
    return PruningOptions::parse(Field(tree));
  };
  EXPECT_EQ(parse_options("true").to_json(), PruningOptions().to_json());
  EXPECT_EQ(parse_options("false").to_json(), false);
  const char* text = R"({"risk":0.2,"warmup_steps":5,"warmup_trials":7,"max_paused":0})";
  EXPECT_EQ(parse_options(text).to_json(), Json::parse(text));
  for (const char* invalid : {R"({"risk":0})", R"({"warmup_steps":0})", R"({"rsk":0.1})", "3"})
    EXPECT_THROW(parse_options(invalid), FieldError) << invalid;
}

/// The pruner has six reference curves of 20 steps, which converge quickly to losses between 0.10
/// and 0.15.
class PrunerTest : public testing::Test {
 protected:
  PrunerTest() { reset_pruner({}); }

  void reset_pruner(const PruningOptions& options) {
    pruner = Pruner(space, options);
    for (int i = 0; i < 6; ++i)
      add_complete_trial({0.1 * i, 0}, [&](double t) { return 0.1 + 0.01 * i + std::exp(-t); });
  }

  void add_complete_trial(const Point& point, const LossFunction& loss, int step_count = 20) {
    pruner.add_curve(point, make_learning_curve(loss, step_count), loss(step_count));
  }

  /// Returns the step at which a trial with this curve is pruned, or 0 if it completes.
  int find_prune_step(const LossFunction& loss, int step_count = 20,
                      bool reports_step_count = true) {
    LearningCurve curve;
    for (int step = 1; step <= step_count; ++step) {
      curve.add_loss(loss(step));
      const auto progress =
          reports_step_count ? std::optional(1.0 * step / step_count) : std::nullopt;
      forecast = pruner.forecast_if_prunable(proposal, curve, progress,
                                             std::min(max_curve_count, pruner.get_curve_count()));
      if (forecast) return step;
    }
    return 0;
  }

  Space space = make_space(R"({"x": {"type": "float", "low": 0, "high": 1},
                             "schedule": {"type": "choice", "values": ["constant", "cosine"]}})");
  Pruner pruner{space};
  Proposal proposal{.number = 7, .point = {0.9, 0}, .prune_threshold = 0.1};
  std::size_t max_curve_count = 100;
  std::optional<double> forecast;
};

TEST_F(PrunerTest, ConstantLossIsPrunedEarlyWithForecast) {
  const int step = find_prune_step(compute_constant_loss);
  EXPECT_THAT(step, testing::AllOf(testing::Ge(2), testing::Le(6)));
  EXPECT_NEAR(get_or_throw(forecast), 0.9, 0.1);
  EXPECT_EQ(find_prune_step(compute_constant_loss, 20, false), step);
}

TEST_F(PrunerTest, PruningDependsOnProposalThreshold) {
  const LossFunction mediocre_loss = [](double t) { return 0.3 + std::exp(-t); };
  EXPECT_GT(find_prune_step(mediocre_loss), 0);
  proposal.prune_threshold = 0.31;
  EXPECT_EQ(find_prune_step(mediocre_loss), 0);
  proposal.prune_threshold.reset();
  EXPECT_EQ(find_prune_step(compute_constant_loss), 0);
}

TEST_F(PrunerTest, SettingsDelayPruning) {
  const int default_step = find_prune_step(compute_constant_loss);
  PruningOptions options;
  options.risk = 1e-3;
  reset_pruner(options);
  EXPECT_GT(find_prune_step(compute_constant_loss), default_step);
  options = {};
  options.warmup_step_count = 9;
  options.warmup_trial_count = 6;
  reset_pruner(options);
  EXPECT_EQ(find_prune_step(compute_constant_loss), 9);
  max_curve_count = 5;
  EXPECT_EQ(find_prune_step(compute_constant_loss), 0);
}

TEST_F(PrunerTest, ExemptsEveryTenthTrial) {
  proposal.number = 20;
  EXPECT_EQ(find_prune_step(compute_constant_loss), 0);
}

TEST_F(PrunerTest, ForecastIsEquivariantUnderAffineMaps) {
  const LossFunction loss = [](double t) { return 0.3 + 1 / t; };
  const auto forecast_loss = [&](double scale, double offset) {
    pruner = Pruner(space);
    for (int i = 0; i < 3; ++i) {
      add_complete_trial({0.1 * i, 0},
                         [&](double t) { return offset + scale * (loss(t) + 0.1 * i); });
    }
    const auto curve = make_learning_curve([&](double t) { return offset + scale * loss(t); }, 5);
    return get_or_throw(pruner.forecast_loss({0, 0}, curve, 0.25, 3));
  };
  const LossForecast expected = forecast_loss(1, 0);
  EXPECT_NEAR(expected.mean, loss(20), 0.01);
  EXPECT_NEAR(forecast_loss(1e6, -7e6).mean, 1e6 * expected.mean - 7e6, 1e-3);
  EXPECT_NEAR(forecast_loss(1e6, -7e6).scale, 1e6 * expected.scale, 1e-3);
}

TEST_F(PrunerTest, StepsOfAnotherQuantityAreConvertedByRegression) {
  pruner = Pruner(space);
  for (int i = 0; i < 6; ++i) {
    const auto curve = make_learning_curve([&](double t) { return 0.1 * i + std::exp(-t); }, 20);
    pruner.add_curve({0.1 * i, 0}, curve, 50 + i);
  }
  proposal.prune_threshold = 50;
  EXPECT_EQ(find_prune_step([](double t) { return std::exp(-t) - 0.01; }), 0);
  EXPECT_GT(find_prune_step(compute_constant_loss), 0);
  EXPECT_NEAR(get_or_throw(forecast), 59, 1.5);
}

TEST_F(PrunerTest, PausedSlowStarterRanksFirstOnceItsNeighborCompletes) {
  const auto mediocre_curve = make_learning_curve([](double t) { return 0.11 + std::exp(-t); }, 4);
  PausedTrials paused;
  paused.add_trial({{.number = 1, .point = {0.1, 0}}, mediocre_curve, 0.2});
  paused.add_trial(
      {{.number = 2, .point = {0.9, 0}}, make_learning_curve(compute_late_drop_loss, 4), 0.2});
  EXPECT_LT(paused.rank_trials(pruner, 0.1).back().probability, 0.1);
  EXPECT_EQ(paused.rank_trials(pruner, 0.1).back().number, 2);
  add_complete_trial({0.9, 0}, compute_late_drop_loss);
  EXPECT_EQ(paused.rank_trials(pruner, 0.1).front().number, 2);
  EXPECT_GT(paused.rank_trials(pruner, 0.1).front().probability, 0.5);
}

TEST_F(PrunerTest, SlowCurveWithBestFinalLossIsNotPruned) {
  EXPECT_EQ(find_prune_step([](double t) { return 1 - 0.048 * t; }), 0);
  EXPECT_EQ(find_prune_step([](double t) { return std::exp(-t / 30); }, 100), 0);
  EXPECT_EQ(find_prune_step([](double t) { return 0.5 / std::sqrt(t); }, 40), 0);
}

TEST_F(PrunerTest, LongerTrialWithoutStepCountIsNotPruned) {
  add_complete_trial({0, 0}, compute_constant_loss, 10);
  EXPECT_EQ(find_prune_step([](double t) { return 1 - t / 42; }, 40, false), 0);
}

TEST_F(PrunerTest, ScheduleWithLateImprovementIsNotPruned) {
  proposal.point = {0.9, 1};
  EXPECT_EQ(find_prune_step(compute_late_drop_loss), 0);
  add_complete_trial({0.2, 1}, compute_late_drop_loss);
  EXPECT_EQ(find_prune_step(compute_late_drop_loss), 0);
  EXPECT_EQ(find_prune_step(compute_constant_loss), 16);
}

}  // namespace
}  // namespace lehr
