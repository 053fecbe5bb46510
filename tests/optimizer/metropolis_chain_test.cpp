// Tests of the Metropolis criterion and the cooling schedule of both annealers.
#include "optimizer/metropolis_chain.h"

#include <array>
#include <cmath>

#include "tests/optimizer/optimizer_driver.h"
#include "tests/test_utils.h"

namespace lehr {
namespace {

constexpr const char* kLineSpace =
    R"({"x": {"type": "float", "low": 1, "high": 100, "start": 50}})";

/// Expects `success_count` to be within four standard deviations of the binomial mean.
void expect_binomial_count(int success_count, int draw_count, double probability) {
  EXPECT_NEAR(success_count, draw_count * probability,
              4 * std::sqrt(draw_count * probability * (1 - probability)));
}

/// Returns Pearson's chi-squared statistic of a chain's visit counts at `temperature` against the
/// Boltzmann distribution at `assumed_temperature`.
double compute_chi_squared(double temperature, double assumed_temperature) {
  constexpr std::array kEnergies{0.0, 0.3, 0.5, 1.0, 1.7, 2.5};
  constexpr int kSampleCount = 20'000;
  constexpr int kThinningInterval = 25;  // Makes the samples nearly independent.
  Random random(1);
  std::array<double, kEnergies.size()> visit_counts{};
  std::size_t state = 0;
  for (int step = 1; step <= kSampleCount * kThinningInterval; ++step) {
    const std::size_t next = random.sample_index(kEnergies.size());
    if (kEnergies[next] - kEnergies[state] <= sample_acceptance_margin(temperature, random))
      state = next;
    if (step % kThinningInterval == 0) ++visit_counts[state];
  }
  double partition_function = 0;
  for (const double energy : kEnergies)
    partition_function += std::exp(-energy / assumed_temperature);
  double statistic = 0;
  for (std::size_t i = 0; i < visit_counts.size(); ++i) {
    const double expected =
        kSampleCount * std::exp(-kEnergies[i] / assumed_temperature) / partition_function;
    statistic += std::pow(visit_counts[i] - expected, 2) / expected;
  }
  return statistic;
}

TEST(MetropolisChain, StationaryDistributionIsBoltzmann) {
  constexpr double kChiSquared999 = 20.5;  // The 99.9 % quantile for five degrees of freedom.
  for (const double temperature : {0.5, 1.0, 2.0}) {
    EXPECT_LT(compute_chi_squared(temperature, temperature), kChiSquared999);
    EXPECT_GT(compute_chi_squared(temperature, temperature * 1.2), kChiSquared999);
  }
}

TEST(MetropolisChain, ZeroTemperatureGivesZeroAcceptanceMargin) {
  Random random(1);
  for (int draw = 0; draw < 100; ++draw) EXPECT_EQ(sample_acceptance_margin(0, random), 0);
}

/// Returns for how many seeds a chain at the value `first` accepts the value `second`.
int count_accepted(Kind kind, Goal goal, double temperature, double first, double second,
                   int seed_count) {
  const Space space = make_space(kLineSpace);
  int accepted_count = 0;
  for (std::uint64_t seed = 0; std::cmp_less(seed, seed_count); ++seed) {
    const auto optimizer = make_optimizer({.kind = kind}, {&space, seed, goal});
    optimizer->tell({0, {50}}, {{to_loss(goal, first)}});
    accepted_count +=
        get_or_throw(optimizer->tell({1, {51}, 0, temperature}, {{to_loss(goal, second)}})) ? 1 : 0;
  }
  return accepted_count;
}

TEST(ClassicAnnealer, EnergyIsReciprocalWhenMaximizingAndValueWhenMinimizing) {
  constexpr int kSeedCount = 4000;
  expect_binomial_count(count_accepted(Kind::classic, Goal::maximize, 1, 0.8, 0.5, kSeedCount),
                        kSeedCount, std::exp(-(1 / 0.5 - 1 / 0.8)));
  expect_binomial_count(count_accepted(Kind::classic, Goal::minimize, 2, 3, 7, kSeedCount),
                        kSeedCount, std::exp(-2.0));
  EXPECT_EQ(count_accepted(Kind::classic, Goal::maximize, 1, -5, -4, 100), 100);
  EXPECT_EQ(count_accepted(Kind::classic, Goal::maximize, 1, 0.5, 0, 100), 0);
}

TEST(RankAnnealer, AcceptanceRateIsIndependentOfLossScale) {
  constexpr int kSeedCount = 4000;
  for (const double second : {1.001, 1e9}) {
    expect_binomial_count(count_accepted(Kind::anneal, Goal::minimize, 0.5, 1, second, kSeedCount),
                          kSeedCount, 0.25);
  }
}

TEST(ClassicAnnealer, CoolsGeometricallyAndMovesFromLastAcceptedPoint) {
  const Space space = make_space(kLineSpace);
  const auto classic = make_optimizer({.kind = Kind::classic}, {&space, 1, Goal::maximize});
  Proposal current;
  int rejected_count = 0;
  for (int number = 0; number < 400; ++number) {
    const Proposal proposal = get_or_throw(classic->ask(number, {}));
    EXPECT_NEAR(get_or_throw(proposal.temperature) / (1000 * std::pow(0.95, number)), 1, 1e-9);
    if (number > 0) {
      EXPECT_EQ(proposal.parent, current.number);
      EXPECT_NEAR(std::abs(proposal.point[0] / current.point[0] - 1), 0.03, 0.02 + 1e-12);
    }
    classic->mark_pending(proposal);
    if (get_or_throw(classic->tell(proposal, {{-1 / (1 + std::abs(proposal.point[0] - 40))}}))) {
      current = proposal;
    } else {
      ++rejected_count;
    }
  }
  EXPECT_GT(rejected_count, 100);
  EXPECT_NEAR(current.point[0], 40, 0.5);
}

TEST(ClassicAnnealer, RevisitCoolsChainWithoutCreatingTrial) {
  const Space space = make_space(R"({"n": {"type": "int", "low": 1, "high": 19}})");
  const auto classic = make_optimizer({.kind = Kind::classic}, {&space});
  Proposal proposal;
  for (int number = 0; number < 8; ++number) {
    classic->mark_pending(proposal = get_or_throw(classic->ask(number, {})));
    classic->tell(proposal, {{1}});
  }
  const double move_count = std::log(get_or_throw(proposal.temperature) / 1000) / std::log(0.95);
  EXPECT_NEAR(move_count, std::round(move_count), 1e-6);
  EXPECT_GT(move_count, 7.5);
}

}  // namespace
}  // namespace lehr
