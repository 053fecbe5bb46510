// Tests of `anneal` in large discrete spaces.
#include "optimizer/discrete_generator.h"

#include <cmath>
#include <set>

#include "tests/optimizer/optimizer_driver.h"

namespace lehr {
namespace {

constexpr int kSpinCount = 20;
constexpr int kSpinTrialCount = 160;

Space make_spin_space(int spin_count) {
  Json definition;
  for (int i = 0; i < spin_count; ++i)
    definition["s" + std::to_string(i)] = {{"type", "choice"}, {"values", {"down", "up"}}};
  return make_space(definition.dump());
}

/// An open chain with couplings of alternating signs. Its minimum is 0.
double compute_spin_energy(const Point& point) {
  double energy = 0;
  for (std::size_t i = 1; i < point.size(); ++i) {
    const bool is_satisfied = (point[i] == point[i - 1]) == (i % 2 == 0);
    energy += is_satisfied ? 0 : 1 + 0.1 * static_cast<double>(i);
  }
  return energy;
}

/// Proposes moves from a fixed state, after results at random points.
class DiscreteGeneratorTest : public testing::Test {
 protected:
  void record_random_trials(DiscreteGenerator& generator, const ObjectiveFunction& objective) {
    history = {};
    Random random(1);
    for (int number = 0; number < kSpinTrialCount; ++number) {
      const Proposal proposal{.number = number,
                              .point = number == 0 ? optimum : space.sample_point(random)};
      const TrialResult result = objective(proposal.point);
      generator.record_trial(proposal, result);
      if (number == 0) history.add_trial({proposal.point, result, number}, std::nullopt);
    }
  }

  std::optional<Proposal> propose_move(DiscreteGenerator& generator, int trial_budget = 1000) {
    const MoveContext context{
        .history = &history,
        .budget = {(kSpinTrialCount + 1.0) / trial_budget},
        .is_unvisited = [&](const Point& point) { return point != optimum; },
        .repair_move = [](const Point&, Point target, Random&) { return target; }};
    Proposal proposal{.number = kSpinTrialCount};
    Random random(2);
    return generator.propose_move(proposal, context, random) ? std::optional(proposal)
                                                             : std::nullopt;
  }

  Space space = make_spin_space(kSpinCount);
  Point optimum = {0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0};
  TrialHistory history;
};

TEST_F(DiscreteGeneratorTest, SupportsOnlyLargeDiscreteSpaces) {
  EXPECT_TRUE(DiscreteGenerator::supports_space(space));
  EXPECT_FALSE(DiscreteGenerator::supports_space(make_spin_space(12)));
  EXPECT_FALSE(DiscreteGenerator::supports_space(
      make_space(R"({"x": {"type": "float", "low": 0, "high": 1}})")));
}

TEST_F(DiscreteGeneratorTest, TemperatureHasScaleOfLossDespitePenalties) {
  // The standard deviation of a single flip's effect is about 2.8 at scale 1.
  constexpr double kScale = 1000;
  DiscreteGenerator generator(space, true);
  record_random_trials(generator, [](const Point& point) {
    const bool is_penalized = point[0] + point[3] + point[4] == 3;
    return TrialResult{{is_penalized ? 1e12 : kScale * compute_spin_energy(point) - 7}};
  });
  const Proposal proposal = get_or_throw(propose_move(generator));
  EXPECT_EQ(proposal.generator, GeneratorKind::neighbor);
  EXPECT_EQ(proposal.parent, 0);
  EXPECT_NE(proposal.point, optimum);
  EXPECT_GT(proposal.temperature, 1 * kScale);
  EXPECT_LT(proposal.temperature, 6 * kScale);
  EXPECT_FALSE(propose_move(generator, kSpinTrialCount + 10));
}

TEST_F(DiscreteGeneratorTest, DeclinesConstantLossAndSeveralObjectives) {
  DiscreteGenerator constant(space, true);
  record_random_trials(constant, [](const Point&) { return TrialResult{{1.0}}; });
  EXPECT_FALSE(propose_move(constant));
  DiscreteGenerator two_objectives(space, true);
  record_random_trials(two_objectives, [](const Point& point) {
    return TrialResult{{compute_spin_energy(point), point[0]}};
  });
  EXPECT_FALSE(propose_move(two_objectives));
}

TEST_F(DiscreteGeneratorTest, FreezesAfterAsManyRejectionsAsNeighbors) {
  DiscreteGenerator generator(space, false);
  for (int i = 0; i < kSpinCount; ++i) generator.record_decision(false);
  EXPECT_FALSE(generator.is_frozen());
  generator.record_decision(false);
  EXPECT_TRUE(generator.is_frozen());
  generator.record_restart();
  EXPECT_FALSE(generator.is_frozen());
}

TEST_F(DiscreteGeneratorTest, ChainAcceptsWorseTrialsAndResumesExactly) {
  const auto optimizer = make_optimizer({}, {.space = &space});
  const std::vector<EvaluatedTrial> trials = run_optimizer(
      *optimizer, [](const Point& point) { return TrialResult{{compute_spin_energy(point)}}; },
      280);
  std::set<Point> points;
  int uphill_count = 0;
  for (const auto& [proposal, result, accepted] : trials) {
    points.insert(proposal.point);
    if (proposal.generator == GeneratorKind::neighbor && accepted == true &&
        result.losses > trials[get_or_throw(proposal.parent)].result.losses) {
      ++uphill_count;
    }
  }
  EXPECT_EQ(points.size(), trials.size());
  EXPECT_GT(uphill_count, 0);
  EXPECT_EQ(trials.back().proposal.temperature, 0);
  expect_same_after_replay(*make_optimizer({}, {.space = &space}), trials, 250);
}

}  // namespace
}  // namespace lehr
