// Tests of the default optimizer on benchmark functions with known optima.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <ranges>

#include "optimizer/ranking.h"
#include "optimizer/trial_history.h"
#include "tests/optimizer/optimizer_driver.h"

namespace lehr {
namespace {

/// Returns the space [-5, 5]^axis_count.
Space make_box_space(int axis_count) {
  Json parameters;
  for (int i = 0; i < axis_count; ++i)
    parameters[fmt::format("x{}", i)] = {{"type", "float"}, {"low", -5}, {"high", 5}};
  return make_space(dump_json(parameters));
}

std::vector<EvaluatedTrial> run_anneal(const Space& space, const ObjectiveFunction& objective,
                                       int trial_count, std::uint64_t seed = 1,
                                       std::size_t worker_count = 1) {
  return run_optimizer(*make_optimizer({}, {&space, seed}), objective, trial_count, worker_count);
}

const EvaluatedTrial& find_best_trial(const std::vector<EvaluatedTrial>& history) {
  return *std::ranges::min_element(history, dominates, &EvaluatedTrial::result);
}

// Each benchmark function has its minimum, 0, at the origin.
double evaluate_sphere(const Point& x) {
  return std::inner_product(x.begin(), x.end(), x.begin(), 0.0);
}

double evaluate_rastrigin(const Point& x) {
  double sum = evaluate_sphere(x);
  for (const double v : x) sum += 10 - 10 * std::cos(2 * std::numbers::pi * v);
  return sum;
}

double evaluate_rosenbrock(const Point& x) {
  double sum = 0;
  for (std::size_t i = 0; i + 1 < x.size(); ++i) {
    sum += 100 * std::pow(x[i + 1] + 1 - std::pow(x[i] + 1, 2), 2) + x[i] * x[i];
  }
  return sum;
}

/// Returns the geometric mean over seeds of the best loss in 100 trials. Each seed shifts the
/// minimum away from the center, which is the start point.
double compute_mean_best_loss(Kind kind, double (*objective)(const Point&),
                              std::size_t worker_count) {
  constexpr std::uint64_t kSeedCount = 8;
  const Space space = make_box_space(5);
  double log_loss_sum = 0;
  for (std::uint64_t seed = 0; seed < kSeedCount; ++seed) {
    const auto evaluate_shifted = [&](Point x) {
      Random random(seed + 1000);
      for (double& v : x) v -= random.sample_uniform(-4, 4);
      return TrialResult{{objective(x)}};
    };
    const auto history = run_optimizer(*make_optimizer({.kind = kind}, {&space, seed}),
                                       evaluate_shifted, 100, worker_count);
    log_loss_sum += std::log(find_best_trial(history).result.losses[0]);
  }
  return std::exp(log_loss_sum / kSeedCount);
}

TEST(RankAnnealer, OutperformsRandomSearchSequentiallyAndInParallel) {
  for (const std::size_t worker_count : {1, 4}) {
    EXPECT_LT(compute_mean_best_loss(Kind::anneal, evaluate_sphere, worker_count),
              compute_mean_best_loss(Kind::random, evaluate_sphere, 1) / 100);
    EXPECT_LT(compute_mean_best_loss(Kind::anneal, evaluate_rosenbrock, worker_count),
              compute_mean_best_loss(Kind::random, evaluate_rosenbrock, 1) / 10);
    EXPECT_LT(compute_mean_best_loss(Kind::anneal, evaluate_rastrigin, worker_count),
              compute_mean_best_loss(Kind::random, evaluate_rastrigin, 1) / 2);
  }
}

TEST(RankAnnealer, ConditionalSpaceWithListsReachesOptimum) {
  const Space space = make_space(R"({
    "solver": {"type": "choice", "values": ["adam", "sgd", "other"]},
    "momentum": {"type": "float", "low": 0, "high": 1, "when": {"solver": "sgd"}},
    "kernels": {"type": "list", "length": {"low": 1, "high": 4}, "item": {"type": "ordinal", "values": [3, 5, 7, 9]}}})");
  const auto evaluate_loss = [&](const Point& point) {
    const Json params = space.decode_point(point);
    double total =
        params.contains("momentum") ? 4 * std::pow(params["momentum"].get<double>() - 0.8, 2) : 1;
    total += std::abs(static_cast<double>(params["kernels"].size()) - 3);
    for (const Json& kernel : params["kernels"]) total += std::abs(kernel.get<double>() - 5) / 8;
    return TrialResult{{total}};
  };
  const Json best =
      space.decode_point(find_best_trial(run_anneal(space, evaluate_loss, 60)).proposal.point);
  EXPECT_EQ(best["kernels"], Json({5, 5, 5}));
  EXPECT_NEAR(best.value("momentum", 0.0), 0.8, 0.05);
}

TEST(RankAnnealer, HandlesExtremeScalesOutliersAndConstantLoss) {
  const Space space = make_box_space(2);
  const auto compute_distance = [](const Point& x) { return std::hypot(x[0] - 1, x[1] + 2); };
  for (const double scale : {1e-300, 1e300}) {
    const auto history = run_anneal(
        space, [&](const Point& x) { return TrialResult{{scale * compute_distance(x)}}; }, 40);
    EXPECT_LT(compute_distance(find_best_trial(history).proposal.point), 0.2);
  }
  const auto evaluate_with_outliers = [&](const Point& x) {
    return TrialResult{{x[0] < -2 ? 1.7e308 : compute_distance(x)}};
  };
  EXPECT_LT(compute_distance(
                find_best_trial(run_anneal(space, evaluate_with_outliers, 60)).proposal.point),
            0.5);
  EXPECT_EQ(run_anneal(space, [](const Point& /*x*/) { return TrialResult{{1}}; }, 40).size(), 40);
}

TEST(RankAnnealer, FailingRegionIsAvoided) {
  // Trials fail in half of the space, and the minimum is close to that half.
  const auto evaluate_or_fail = [](const Point& x) {
    return x[0] > 0 ? TrialResult() : TrialResult{{std::hypot(x[0] + 1, x[1] - 3)}};
  };
  const auto history = run_anneal(make_box_space(2), evaluate_or_fail, 60);
  EXPECT_LT(std::ranges::count_if(
                history | std::views::drop(20),
                [](const EvaluatedTrial& trial) { return trial.result.losses.empty(); }),
            8);
  EXPECT_LT(find_best_trial(history).result.losses.at(0), 0.2);
}

TEST(RankAnnealer, MetricLimitGivesConstrainedOptimum) {
  // The limit x + y >= 4 excludes the start point, and the constrained optimum is (2, 2).
  const auto evaluate_with_limit = [](const Point& x) {
    return TrialResult{{evaluate_sphere(x)}, {4 - x[0] - x[1]}};
  };
  const TrialResult best =
      find_best_trial(run_anneal(make_box_space(2), evaluate_with_limit, 50)).result;
  EXPECT_EQ(sum_violations(best), 0);
  EXPECT_NEAR(best.losses[0], 8, 0.3);
}

TEST(RankAnnealer, ChainStartsAfterManyInitialFailures) {
  // For some of these counts, the GP kernels are fitted before any trial is complete.
  for (const int failure_count : {12, 13, 14}) {
    int call_count = 0;
    const auto evaluate_after_failures = [&](const Point& x) {
      return call_count++ < failure_count ? TrialResult()
                                          : TrialResult{{evaluate_sphere(x)}, {x[0] - 4}};
    };
    const auto history = run_anneal(make_box_space(2), evaluate_after_failures, 20);
    EXPECT_EQ(history.at(failure_count + 1).proposal.parent, failure_count);
    EXPECT_EQ(sum_violations(find_best_trial(history).result), 0);
  }
}

TEST(RankAnnealer, TwoObjectivesCoverParetoFront) {
  // The Pareto front is the line from (-3, 2, 2) to (3, 2, 2).
  const auto evaluate_objectives = [](const Point& x) {
    return TrialResult{{evaluate_sphere({x[0] + 3, x[1] - 2, x[2] - 2}),
                        evaluate_sphere({x[0] - 3, x[1] - 2, x[2] - 2})}};
  };
  const auto history = run_anneal(make_box_space(3), evaluate_objectives, 80);
  for (const double expected_x : {-3.0, -1.5, 0.0, 1.5, 3.0}) {
    const auto compute_distance = [&](const EvaluatedTrial& trial) {
      const Point& x = trial.proposal.point;
      return std::hypot(x[0] - expected_x, x[1] - 2, x[2] - 2);
    };
    EXPECT_LT(compute_distance(std::ranges::min(history, {}, compute_distance)), 0.6) << expected_x;
  }
}

TEST(RankAnnealer, TimeBudgetFavorsCheaperTrialsOfEqualLoss) {
  const Space space = make_box_space(3);
  const auto count_trials_within_budget = [&](const OptimizerOptions& options, std::uint64_t seed) {
    constexpr double kBudgetSeconds = 600;
    const auto optimizer = make_optimizer(options, {&space, seed});
    int number = 0;
    for (double spent_seconds = 0; spent_seconds < kBudgetSeconds && number < 150; ++number) {
      const Proposal proposal = get_or_throw(
          optimizer->ask(number, {spent_seconds / kBudgetSeconds, kBudgetSeconds - spent_seconds}));
      const Point& x = proposal.point;
      const TrialResult result{.losses = {evaluate_rastrigin({x[0] - 1, x[1] - 2})},
                               .seconds = 10 * std::exp(x[2] / 2)};
      optimizer->mark_pending(proposal);
      optimizer->tell(proposal, result);
      spent_seconds += result.seconds;
    }
    return number;
  };
  int with_cost_model = 0;
  int without_cost_model = 0;
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    with_cost_model += count_trials_within_budget({}, seed);
    without_cost_model +=
        count_trials_within_budget({.disabled_components = {AnnealComponent::cost}}, seed);
  }
  EXPECT_GT(with_cost_model, 1.5 * without_cost_model);
}

TEST(RankAnnealer, CostEstimatorLowersEarlyCostAndReachesExpensiveOptimum) {
  const Space space = make_box_space(3);
  const auto estimate_cost = [](const Point& x) { return std::exp((x[0] + x[2]) / 2); };
  const auto evaluate_loss = [](const Point& x) {
    return TrialResult{{std::hypot(x[0] - 3, x[1])}};
  };
  const auto sum_first_half_cost = [&](const OptimizerOptions& options, std::uint64_t seed) {
    const auto optimizer =
        make_optimizer(options, {.space = &space, .seed = seed, .cost_estimator = estimate_cost});
    double total = 0;
    double best = HUGE_VAL;
    for (const EvaluatedTrial& trial : run_optimizer(*optimizer, evaluate_loss, 40)) {
      total += trial.proposal.number < 20 ? estimate_cost(trial.proposal.point) : 0;
      best = std::min(best, trial.result.losses[0]);
    }
    EXPECT_LT(best, 0.2);
    return total;
  };
  double with_cost_model = 0;
  double without_cost_model = 0;
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    with_cost_model += sum_first_half_cost({}, seed);
    without_cost_model +=
        sum_first_half_cost({.disabled_components = {AnnealComponent::cost}}, seed);
  }
  EXPECT_LT(with_cost_model, 0.8 * without_cost_model);
}

TEST(RankAnnealer, PendingPointsSpreadParallelProposals) {
  const Space space = make_box_space(2);
  const auto compute_min_distance = [&](const OptimizerOptions& options) {
    const auto optimizer = make_optimizer(options, {&space});
    run_optimizer(
        *optimizer,
        [](const Point& x) { return TrialResult{{evaluate_rastrigin({x[0] - 1, x[1] - 2})}}; }, 10);
    std::vector<Point> points;
    double min_distance = 10;
    for (int number = 10; number < 16; ++number) {
      const Proposal proposal = get_or_throw(optimizer->ask(number, {}));
      optimizer->mark_pending(proposal);
      for (const Point& other : points) {
        min_distance = std::min(
            min_distance, std::hypot(other[0] - proposal.point[0], other[1] - proposal.point[1]));
      }
      points.push_back(proposal.point);
    }
    return min_distance;
  };
  EXPECT_GT(compute_min_distance({}), 0.3);
  EXPECT_LT(compute_min_distance({.disabled_components = {AnnealComponent::pending}}), 0.1);
}

TEST(RankAnnealer, AcceptsWorseTrialsOnlyWithinPruneThreshold) {
  int accepted_worse_count = 0;
  double best = 1e9;
  for (const EvaluatedTrial& trial : run_anneal(
           make_box_space(3),
           [](const Point& x) {
             return TrialResult{{evaluate_rastrigin({x[0] - 1, x[1], x[2] + 2})}};
           },
           100)) {
    const double loss = trial.result.losses[0];
    if (trial.proposal.prune_threshold && loss > *trial.proposal.prune_threshold) {
      EXPECT_EQ(trial.accepted, false);
    }
    if (trial.proposal.prune_threshold && loss < best) {
      EXPECT_EQ(trial.accepted, true);
    }
    accepted_worse_count += loss > best && trial.accepted == true ? 1 : 0;
    best = std::min(best, loss);
  }
  EXPECT_GT(accepted_worse_count, 3);
}

TEST(RankAnnealer, StagnantChainRestartsAndReplayMatches) {
  const Space space = make_box_space(2);
  const auto history = run_anneal(
      space, [](const Point& x) { return TrialResult{{evaluate_sphere({x[0] - 1, x[1]})}}; }, 400);
  const auto later_trials = history | std::views::drop(10);
  const auto restart_trial = std::ranges::find_if(
      later_trials, [](const EvaluatedTrial& trial) { return !trial.proposal.parent; });
  ASSERT_NE(restart_trial, later_trials.end());
  const int restart_number = restart_trial->proposal.number;
  EXPECT_GE(restart_number, 320);
  EXPECT_GT(history.back().proposal.parent, restart_number);
  for (const int replay_count : {140, 255, restart_number, restart_number + 20})
    expect_same_after_replay(*make_optimizer({}, {&space}), history, replay_count);
}

TEST(TrialHistory, EvictionBoundsSizeAndKeepsBestPinnedAndRanks) {
  TrialHistory history;
  Random random(1);
  for (int number = 0; number < 3000; ++number) {
    const std::map<int, double> special_losses{{3, -1}, {5, 2}};
    history.add_trial(
        {{},
         {{special_losses.contains(number) ? special_losses.at(number) : random.sample_uniform()}},
         number},
        5);
  }
  const auto trials = history.get_trials();
  EXPECT_LT(trials.size(), 150);
  EXPECT_EQ(history.get_rank(history.find_index(3)), 0);
  EXPECT_EQ(history.get_rank(history.find_index(5)), trials.size() - 1);
  const std::vector<std::size_t> ranking = history.get_indices_by_rank();
  for (std::size_t rank = 0; rank < ranking.size(); ++rank)
    EXPECT_EQ(history.get_rank(ranking[rank]), rank);
}

}  // namespace
}  // namespace lehr
