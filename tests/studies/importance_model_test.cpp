#include "studies/analysis/importance_model.h"

#include <cmath>

#include "tests/test_utils.h"

namespace lehr {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

constexpr const char* kCubeSpace = R"({
  "a": {"type": "float", "low": -3.14159265, "high": 3.14159265},
  "b": {"type": "float", "low": -3.14159265, "high": 3.14159265},
  "c": {"type": "float", "low": -3.14159265, "high": 3.14159265}})";

std::vector<Trial> make_random_trials(const Space& space, int trial_count,
                                      const std::function<double(const Json&)>& objective) {
  Random random(1);
  std::vector<Trial> trials(trial_count);
  for (Trial& trial : trials) {
    trial.params = space.decode_point(space.sample_point(random));
    trial.run.outcome = {RunState::complete, objective(trial.params)};
  }
  return trials;
}

double evaluate_weighted_sum(const Json& params) {
  return params["a"].get<double>() + 2 * params["b"].get<double>();
}

TEST(ImportanceModel, LinearFunctionHasImportancesProportionalToSquaredSlopes) {
  const Space space = make_space(kCubeSpace);
  const ImportanceModel model = get_or_throw(
      ImportanceModel::fit(space, make_random_trials(space, 40, evaluate_weighted_sum)));
  EXPECT_THAT(model.compute_importances(), Pointwise(DoubleNear(0.05), {0.2, 0.8, 0.0}));
  EXPECT_GT(model.get_r_squared(), 0.95);
  const Point point = get_or_throw(space.encode_params({{"a", 1}, {"b", -1}, {"c", 0}}));
  EXPECT_NEAR(model.predict({point})[0], -1, 0.1);
}

// The expected values are analytic. Parameter c acts only through its interaction with a.
TEST(ImportanceModel, MatchesTotalEffectsOfIshigamiFunction) {
  const Space space = make_space(kCubeSpace);
  const auto trials = make_random_trials(space, 400, [](const Json& params) {
    return std::sin(params["a"].get<double>()) *
               (1 + 0.1 * std::pow(params["c"].get<double>(), 4)) +
           7 * std::pow(std::sin(params["b"].get<double>()), 2);
  });
  EXPECT_THAT(get_or_throw(ImportanceModel::fit(space, trials)).compute_importances(),
              Pointwise(DoubleNear(0.07), {0.558, 0.442, 0.244}));
}

TEST(ImportanceModel, HandlesChoiceAndLogScaleParameters) {
  const Space space = make_space(R"({"kind": {"type": "choice", "values": ["x", "y"]},
      "rate": {"type": "float", "low": 1e-4, "high": 1e-1, "log": true}})");
  const auto trials = make_random_trials(space, 60, [](const Json& params) {
    return (params["kind"] == "x" ? 1 : 0) + std::log10(params["rate"].get<double>());
  });
  EXPECT_THAT(get_or_throw(ImportanceModel::fit(space, trials)).compute_importances(),
              Pointwise(DoubleNear(0.05), {0.25, 0.75}));
}

TEST(ImportanceModel, SharedLengthCountsForTheListThatHasAnEffect) {
  const Space space = make_space(R"({
      "a": {"type": "list", "length": {"low": 1, "high": 4}, "item": {"type": "int", "low": 3, "high": 9}},
      "b": {"type": "list", "length": "a", "item": {"type": "int", "low": 3, "high": 9}}})");
  const auto compute_importances = [&](const char* name, bool uses_items) {
    const auto trials = make_random_trials(space, 100, [&](const Json& params) {
      double sum = 0;
      for (const Json& item : params[name]) sum += uses_items ? item.get<double>() : 1;
      return sum;
    });
    return get_or_throw(ImportanceModel::fit(space, trials)).compute_importances();
  };
  EXPECT_THAT(compute_importances("a", true), Pointwise(DoubleNear(0.08), {1.0, 0.0}));
  EXPECT_THAT(compute_importances("b", true), Pointwise(DoubleNear(0.08), {0.0, 1.0}));
  EXPECT_THAT(compute_importances("b", false), Pointwise(DoubleNear(0.08), {1.0, 0.0}));
}

TEST(ImportanceModel, SamplesWithinAnEqualityConstraint) {
  const Space space = make_space(kCubeSpace, R"("a + b == 6")");
  Random random(1);
  std::vector<Trial> trials(40);
  for (Trial& trial : trials) {
    const double a = random.sample_uniform(2.86, 3.14);
    const double c = random.sample_uniform(-3, 3);
    trial.params = {{"a", a}, {"b", 6 - a}, {"c", c}};
    trial.run.outcome = {RunState::complete, c};
  }
  EXPECT_THAT(get_or_throw(ImportanceModel::fit(space, trials)).compute_importances(),
              Pointwise(DoubleNear(0.08), {0.0, 0.0, 1.0}));
}

TEST(ImportanceModel, PureNoiseHasLowRSquared) {
  const Space space = make_space(kCubeSpace);
  Random random(2);
  const auto trials =
      make_random_trials(space, 100, [&](const Json&) { return random.sample_uniform(); });
  EXPECT_LT(get_or_throw(ImportanceModel::fit(space, trials)).get_r_squared(), 0.2);
}

TEST(ImportanceModel, IsNotFittedToTooFewTrialsOrConstantValues) {
  const Space space = make_space(kCubeSpace);
  EXPECT_FALSE(ImportanceModel::fit(space, make_random_trials(space, 5, evaluate_weighted_sum)));
  EXPECT_FALSE(
      ImportanceModel::fit(space, make_random_trials(space, 50, [](const Json&) { return 1.0; })));
}

}  // namespace
}  // namespace lehr
