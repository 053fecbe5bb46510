// Tests of the generators of `anneal` together: precision, failures, penalties and replay.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "optimizer/ranking.h"
#include "tests/optimizer/optimizer_driver.h"

namespace lehr {
namespace {

Space make_float_space(int float_count, Json parameters = Json::object()) {
  for (int i = 0; i < float_count; ++i)
    parameters[fmt::format("x{:02}", i)] = {{"type", "float"}, {"low", -5}, {"high", 5}};
  return make_space(dump_json(parameters));
}

/// A rotated, ill-conditioned quadratic of the last four axes, with the minimum 0.
double evaluate_valley(const Point& point) {
  const auto x = std::span(point).last(4);
  return std::pow(x[0] + x[1] - 1, 2) + 10 * std::pow(x[0] - x[1] + x[2], 2) +
         100 * std::pow(x[2] + x[3] + 2, 2) + 1000 * std::pow(x[1] - x[3] - 3, 2);
}

double find_min_loss(const std::vector<EvaluatedTrial>& history) {
  return std::ranges::min(history, dominates, &EvaluatedTrial::result).result.losses.at(0);
}

TEST(GeneratorPortfolio, TrustRegionConvergesSequentiallyAndInParallel) {
  const Space space = make_float_space(4);
  const auto evaluate = [](const Point& x) { return TrialResult{{evaluate_valley(x)}}; };
  EXPECT_LT(find_min_loss(run_optimizer(*make_optimizer({}, {&space}), evaluate, 100)), 1e-6);
  EXPECT_LT(find_min_loss(run_optimizer(*make_optimizer({}, {&space}), evaluate, 200, 16)), 1e-4);
  const OptimizerOptions options{.disabled_components = {AnnealComponent::trust_region}};
  EXPECT_GT(find_min_loss(run_optimizer(*make_optimizer(options, {&space}), evaluate, 100)), 1e-2);
}

TEST(GeneratorPortfolio, RandomFailuresAndPenaltiesDoNotPreventConvergence) {
  const Space space = make_float_space(4);
  for (const TrialResult& fault : {TrialResult(), TrialResult{{1e9}}, TrialResult{{2e4}}}) {
    Random random(1);
    const auto evaluate = [&](const Point& x) {
      return random.sample_bernoulli(0.2) || x[3] > 1 ? fault : TrialResult{{evaluate_valley(x)}};
    };
    EXPECT_LT(find_min_loss(run_optimizer(*make_optimizer({}, {&space}), evaluate, 150)), 1e-4);
  }
}

TEST(GeneratorPortfolio, MixedSpaceConvergesAndReplayMatches) {
  const Space space = make_float_space(4, Json::parse(R"({
    "a": {"type": "choice", "values": [0, 1, 2]},
    "b": {"type": "float", "low": 0.001, "high": 1, "log": true, "when": {"a": 1}},
    "c": {"type": "int", "low": 0, "high": 100}})"));
  const auto evaluate = [](const Point& x) {
    if (x.back() > 4) return TrialResult();
    return TrialResult{
        {evaluate_valley(x) + (x[0] == 1 ? 1 - x[1] : 1000) + std::pow(x[2] - 37, 2)}};
  };
  const auto history = run_optimizer(*make_optimizer({}, {&space}), evaluate, 250);
  EXPECT_LT(find_min_loss(history), 1e-2);
  for (int replay_count = 25; replay_count < 250; replay_count += 28)
    expect_same_after_replay(*make_optimizer({}, {&space}), history, replay_count);
}

TEST(GeneratorPortfolio, ImportedTrialsTrainTheTrustRegion) {
  const Space space = make_float_space(4);
  const auto evaluate = [](const Point& x) { return TrialResult{{evaluate_valley(x)}}; };
  const auto optimizer = make_optimizer({}, {&space});
  Random random(1);
  double min_loss = HUGE_VAL;
  for (int number = 0; number < 80; ++number) {
    const Proposal proposal = number < 50 ? Proposal{number, space.sample_point(random)}
                                          : get_or_throw(optimizer->ask(number, {}));
    optimizer->mark_pending(proposal);
    optimizer->tell(proposal, evaluate(proposal.point));
    min_loss = std::min(min_loss, evaluate_valley(proposal.point));
  }
  EXPECT_LT(min_loss, 1e-2);
}

TEST(GeneratorPortfolio, TrialsMayDifferInTheirLimitCount) {
  const Space space = make_float_space(2);
  const auto evaluate = [](const Point& x) {
    TrialResult result{{std::hypot(x[0] - 1, x[1] - 1)}};
    if (x[1] > 0) result.limit_violations = {x[0] - 3};
    return result;
  };
  const auto history = run_optimizer(*make_optimizer({}, {&space}), evaluate, 40);
  EXPECT_LT(find_min_loss(history), 0.1);
  expect_same_after_replay(*make_optimizer({}, {&space}), history, 30);
}

}  // namespace
}  // namespace lehr
