// Tests of the noise model, and of the repeats that `anneal` derives from it.
#include "optimizer/noise_model.h"

#include <algorithm>

#include "tests/optimizer/optimizer_driver.h"

namespace lehr {
namespace {

constexpr const char* kNoisyLineSpace = R"({"x": {"type": "float", "low": -1, "high": 1}})";
constexpr std::size_t kLuckyIndex = 32;

/// Samples x^2 with noise at 41 points. The point x = 0.6 has the lowest loss, by chance.
std::vector<PointSamples> sample_noisy_parabola() {
  Random random(3);
  std::vector<PointSamples> samples;
  for (int i = 0; i <= 40; ++i) {
    const double x = i / 20.0 - 1;
    samples.push_back({{x}, i, {x * x + 0.15 * random.sample_normal()}});
  }
  samples[kLuckyIndex].losses = {-0.4};
  return samples;
}

TEST(NoiseModel, DifferingRepeatDiscountsLuckyLoss) {
  const Space space = make_space(kNoisyLineSpace);
  std::vector<PointSamples> samples = sample_noisy_parabola();
  samples[kLuckyIndex].losses.push_back(0.5);
  EXPECT_TRUE(has_differing_repeats(samples));
  const NoiseModel model = get_or_throw(NoiseModel::fit(space, samples));
  const std::size_t best = model.rank_samples().front();
  EXPECT_NEAR(model.get_samples()[best].point[0], 0, 0.3);
  EXPECT_NEAR(model.estimate_loss(best), 0, 0.15);
}

TEST(NoiseModel, NearlyEqualRepeatKeepsBestObservedLoss) {
  const Space space = make_space(kNoisyLineSpace);
  std::vector<PointSamples> samples = sample_noisy_parabola();
  samples[kLuckyIndex].losses.push_back(-0.4 + 1e-7);
  const NoiseModel model = get_or_throw(NoiseModel::fit(space, samples));
  EXPECT_FALSE(model.has_significant_noise());
  EXPECT_EQ(model.rank_samples().front(), kLuckyIndex);
  EXPECT_NEAR(model.estimate_loss(kLuckyIndex), -0.4, 1e-3);
}

TEST(NoiseGenerator, RepeatsOnlyIfAllowedAndResumesExactly) {
  const Space space = make_space(kNoisyLineSpace);
  const auto run_noisy_study = [&](bool allows_repeats) {
    Random random(4);
    return run_optimizer(
        *make_optimizer({}, {.space = &space, .allows_repeats = allows_repeats}),
        [&](const Point& point) {
          return TrialResult{{point[0] * point[0] + 0.5 * random.sample_normal()}};
        },
        50);
  };
  const auto is_repeat = [](const EvaluatedTrial& trial) {
    return trial.proposal.generator == GeneratorKind::repeat;
  };
  EXPECT_TRUE(std::ranges::none_of(run_noisy_study(false), is_repeat));

  const std::vector<EvaluatedTrial> trials = run_noisy_study(true);
  const auto repeat = std::ranges::find_if(trials, is_repeat);
  ASSERT_NE(repeat, trials.end());
  EXPECT_EQ(repeat->proposal.point, trials[get_or_throw(repeat->proposal.parent)].proposal.point);
  EXPECT_FALSE(repeat->proposal.prune_threshold);
  expect_same_after_replay(*make_optimizer({}, {.space = &space, .allows_repeats = true}), trials,
                           47);
}

}  // namespace
}  // namespace lehr
