#include "optimizer/dynamic_search.h"

#include <cmath>
#include <set>

#include "search_spaces/inferred_space.h"
#include "search_spaces/space_parser.h"
#include "tests/optimizer/optimizer_driver.h"

namespace lehr {
namespace {

/// Makes the requests of one define-by-run trial, and records them.
struct RequestRecorder {
  DynamicSearch* search;
  DynamicProposal proposal;
  Json params = Json::object();
  TrialTrace trace{.is_complete = true};
  TrialResult result;

  Json suggest_value(const std::string& name, const Json& distribution) {
    const Json value = search->suggest(proposal.number, name, distribution);
    trace.suggestions.push_back({ParameterRequest::parse(name, distribution), value});
    EXPECT_TRUE(trace.suggestions.back().request->domain.encode_value(value)) << name << value;
    for (const Json& item : proposal.plan) {
      if (item.value("name", "") != name || item.value("distribution", Json()) != distribution)
        continue;
      EXPECT_EQ(item["value"], value);
    }
    return params[name] = value;
  }
  double suggest_float(const std::string& name, double low = 0, double high = 1) {
    return suggest_value(name, {{"type", "float"}, {"low", low}, {"high", high}});
  }
  int suggest_int(const std::string& name, int low, int high) {
    return suggest_value(name, {{"type", "int"}, {"low", low}, {"high", high}});
  }
  std::string suggest_choice(const std::string& name, const StringList& values) {
    return suggest_value(name, {{"type", "choice"}, {"values", values}});
  }
};

/// Returns the loss, or NaN if the trial fails.
using DynamicProgram = std::function<double(RequestRecorder&)>;
using RecordedTrials = std::vector<RequestRecorder>;

/// Runs the trials from `first_number` to `end_number` - 1, or until the space is exhausted.
RecordedTrials run_dynamic_search(DynamicSearch& search, const DynamicProgram& program,
                                  int end_number, std::size_t worker_count = 1,
                                  int first_number = 0) {
  RecordedTrials trials;
  for (std::size_t told_count = 0;;) {
    const int number = first_number + static_cast<int>(trials.size());
    const bool can_start = number < end_number && trials.size() < told_count + worker_count;
    if (const auto proposal = can_start ? search.ask(number, {}) : std::nullopt) {
      search.mark_pending(*proposal);
      trials.push_back({&search, *proposal});
      continue;
    }
    if (told_count == trials.size()) return trials;
    RequestRecorder& trial = trials[told_count++];
    if (const double loss = program(trial); !std::isnan(loss)) trial.result.losses = {loss};
    search.tell(trial.proposal.number, trial.result);
  }
}

RecordedTrials run_new_dynamic_search(const DynamicProgram& program, int trial_count,
                                      Kind kind = Kind::anneal, std::size_t worker_count = 1) {
  DynamicSearch search({kind}, {});
  return run_dynamic_search(search, program, trial_count, worker_count);
}

std::size_t count_distinct_params(const RecordedTrials& trials) {
  std::set<std::string> texts;
  for (const RequestRecorder& trial : trials) texts.insert(dump_json(trial.params));
  return texts.size();
}

double find_min_recorded_loss(const RecordedTrials& trials) {
  double min_loss = INFINITY;
  for (const RequestRecorder& trial : trials) min_loss = std::min(min_loss, trial.result.losses[0]);
  return min_loss;
}

std::vector<const TrialTrace*> get_recorded_traces(const RecordedTrials& trials) {
  std::vector<const TrialTrace*> traces;
  for (const RequestRecorder& trial : trials) traces.push_back(&trial.trace);
  return traces;
}

/// Has a nested branch, a loop, a threshold, a dependent range and a name with two distributions.
double evaluate_branching_program(RequestRecorder& trial) {
  double loss = 0;
  if (trial.suggest_choice("model", {"svm", "net"}) == "svm") {
    loss += trial.suggest_float("rate", 1, 2);
    if (trial.suggest_choice("kernel", {"linear", "rbf"}) == "rbf")
      loss -= trial.suggest_float("gamma");
  } else {
    loss += trial.suggest_float("rate", 0, 1);
    const int layer_count = trial.suggest_int("layers", 0, 2);
    for (int i = 0; i < layer_count; ++i) loss += trial.suggest_float("units_" + std::to_string(i));
  }
  const double low = trial.suggest_float("low");
  if (low > 0.5) loss += trial.suggest_float("extra");
  return loss + std::abs(trial.suggest_float("high", low, 2) - 1.3);
}

TEST(DynamicSearch, ProposesTheSamePointsAsADeclaredSpace) {
  const Json definition = Json::parse(R"({
      "x": {"type": "float", "low": 0.001, "high": 1, "log": true},
      "y": {"type": "float", "low": 0, "high": 1, "step": 0.1},
      "n": {"type": "int", "low": 1, "high": 64, "log": true},
      "single": {"type": "int", "low": 3, "high": 3},
      "c": {"type": "choice", "values": ["a", null, 2]}})");
  const auto compute_loss = [](const Json& params) {
    return params["x"].get<double>() + std::abs(params["n"].get<int>() - 9);
  };
  const Json absent;
  const Space space = parse_space(Field(definition), Field(absent));
  const auto optimizer = make_optimizer({}, {.space = &space});
  const auto trials = run_new_dynamic_search(
      [&](RequestRecorder& trial) {
        for (const auto& item : definition.items()) trial.suggest_value(item.key(), item.value());
        return compute_loss(trial.params);
      },
      20);
  for (const RequestRecorder& trial : trials) {
    const Proposal expected = get_or_throw(optimizer->ask(trial.proposal.number, {}));
    ASSERT_EQ(trial.params, space.decode_point(expected.point));
    EXPECT_EQ(trial.proposal.plan.size(), trial.proposal.number == 0 ? 1 : definition.size());
    optimizer->mark_pending(expected);
    optimizer->tell(expected, trial.result);
  }
}

TEST(DynamicSearch, InfersConditionsThatPredictOtherTrials) {
  const auto trials = run_new_dynamic_search(evaluate_branching_program, 200, Kind::random);
  const auto traces = get_recorded_traces(trials);
  const InferredSpace space{std::span(traces).first(100)};
  EXPECT_EQ(space.get_sources().size(), 11);  // `rate` has two axes.
  const auto is_predicted = [&](const TrialTrace* trace) {
    return space.predicts_requests(trace->suggestions, true);
  };
  // The threshold on `low` is known only approximately.
  EXPECT_GE(std::ranges::count_if(traces, is_predicted), 195);

  const Space covering_space = infer_covering_space(traces);
  for (const RequestRecorder& trial : trials)
    EXPECT_TRUE(covering_space.encode_params(trial.params)) << trial.params;
}

TEST(DynamicSearch, OptimizesABranchingProgram) {
  const auto trials = run_new_dynamic_search(evaluate_branching_program, 60, Kind::anneal, 2);
  EXPECT_LT(find_min_recorded_loss(trials), 0.05);
  EXPECT_EQ(count_distinct_params(trials), 60);
}

TEST(DynamicSearch, OptimizesRangesThatDependOnEarlierValues) {
  const auto trials = run_new_dynamic_search(
      [](RequestRecorder& trial) {
        const int depth = trial.suggest_int("depth", 1, 30);
        const int leaf_count = trial.suggest_int("leaves", 1, depth);
        return std::hypot(depth - 9, leaf_count - 3) / 30 + trial.suggest_float("x");
      },
      40);
  EXPECT_LT(find_min_recorded_loss(trials), 0.1);
  EXPECT_EQ(count_distinct_params(trials), 40);
}

TEST(DynamicSearch, ResumesExactly) {
  for (const Kind kind : {Kind::anneal, Kind::classic, Kind::random, Kind::grid}) {
    constexpr std::size_t kWorkerCount = 3;
    const auto trials = run_new_dynamic_search(evaluate_branching_program, 41, kind, kWorkerCount);
    for (const std::size_t started_count : {9, 25, 40}) {
      DynamicSearch search({kind}, {});
      for (const RequestRecorder& trial : std::span(trials).first(started_count))
        search.mark_pending(trial.proposal);
      for (const auto& trial : std::span(trials).first(started_count - kWorkerCount + 1)) {
        for (const auto& [request, value] : trial.trace.suggestions)
          search.set_value(trial.proposal.number, request->name, request->distribution, value);
        search.tell(trial.proposal.number, trial.result);
      }
      const DynamicProposal& expected = trials[started_count].proposal;
      const DynamicProposal next = get_or_throw(search.ask(expected.number, {}));
      EXPECT_EQ(std::tie(next.plan, next.parent, next.prune_threshold),
                std::tie(expected.plan, expected.parent, expected.prune_threshold));
    }
  }
}

TEST(DynamicSearch, VisitsEachPointOfAFiniteProgramOnce) {
  // No conjunction describes when `c` is requested.
  const DynamicProgram program = [](RequestRecorder& trial) {
    const int a = trial.suggest_int("a", 0, 3);
    const int b = trial.suggest_int("b", 0, a);
    return a == 2 || b == 1 ? std::ssize(trial.suggest_choice("c", {"x", "yy", "x"})) : a - b;
  };
  for (const Kind kind : {Kind::anneal, Kind::classic, Kind::random, Kind::grid}) {
    DynamicSearch search({kind}, {});
    const auto trials = run_dynamic_search(search, program, 100);
    EXPECT_EQ(trials.size(), 15);
    EXPECT_EQ(count_distinct_params(trials), 15);
    EXPECT_TRUE(search.is_exhausted());
    EXPECT_TRUE(search.ask(15, {}, true));
    EXPECT_EQ(count_distinct_params(run_new_dynamic_search(program, 100, kind, 4)), 15);
  }
}

TEST(DynamicSearch, OptimizesAParameterThatDependsOnTheTrialNumber) {
  // The trials without `x` evaluate every value of `c`, which must not exclude the optimal one.
  constexpr int kTrialCount = 80;
  DynamicSearch search({}, {.allows_repeats = true});
  double best_loss = 1;
  for (int number = 0; number < kTrialCount; ++number) {
    const auto proposal = search.ask(number, {(number + 1.0) / kTrialCount});
    if (!proposal) FAIL() << "no proposal for trial " << number;
    search.mark_pending(*proposal);
    RequestRecorder trial{&search, *proposal};
    double loss = trial.suggest_int("c", 0, 1);
    loss += number % 4 == 1 ? std::abs(trial.suggest_float("x") - 0.3) : 1;
    search.tell(number, {.losses = {loss}});
    best_loss = std::min(best_loss, loss);
  }
  EXPECT_LT(best_loss, 0.02);
}

TEST(DynamicSearch, EnumeratesTheGridOfEachBranch) {
  const auto trials = run_new_dynamic_search(
      [](RequestRecorder& trial) {
        return trial.suggest_float("x") > 0.6 ? trial.suggest_float("y") : 0;
      },
      100, Kind::grid, 3);
  EXPECT_EQ(trials.size(), 3 + 2 * 5);
  EXPECT_EQ(count_distinct_params(trials), trials.size());
}

TEST(DynamicSearch, DoesNotMistakeAnEarlyExitForTheEndOfABranch) {
  const auto trials = run_new_dynamic_search(
      [](RequestRecorder& trial) -> double {
        if (trial.proposal.number < 2) return trial.proposal.number == 0 ? 0 : NAN;
        trial.suggest_int("a", 0, 1);
        return trial.proposal.number == 2 ? NAN : trial.suggest_int("b", 0, 2) * 1.0;
      },
      100);
  EXPECT_EQ(trials.size(), 3 + 6);
}

TEST(DynamicSearch, KeepsTheOptimumWhenARangeIsEdited) {
  const auto trials = run_new_dynamic_search(
      [](RequestRecorder& trial) {
        const double x = trial.suggest_float("x", 0, trial.proposal.number < 15 ? 1 : 3);
        return std::pow(x - 0.8, 2);
      },
      20);
  const auto is_near_optimum = [](const RequestRecorder& trial) {
    return trial.result.losses[0] < 0.01;
  };
  EXPECT_GE(std::ranges::count_if(std::span(trials).last(5), is_near_optimum), 1);
  const InferredSpace space(get_recorded_traces(trials));
  EXPECT_EQ(space.get_space().get_axes().at(0).domain.high, 3);
}

TEST(DynamicSearch, DropsNamesThatAreNoLongerRequested) {
  const auto trials = run_new_dynamic_search(
      [](RequestRecorder& trial) {
        const int number = trial.proposal.number;
        return trial.suggest_float(number < 10 ? "old" : "new") +
               trial.suggest_float("once_" + std::to_string(number));
      },
      60, Kind::random);
  const InferredSpace space(get_recorded_traces(trials));
  ASSERT_EQ(space.get_sources().size(), 1);
  EXPECT_EQ(space.get_sources()[0].request->name, "new");
}

TEST(DynamicSearch, EvaluatesPresetValuesFirst) {
  DynamicSearch search({}, {.queued_params = {Json{{"x", 0.1}}, Json{{"x", 7}}},
                            .warm_start_params = {Json{{"x", 8}, {"y", 0.2}}}});
  const auto trials = run_dynamic_search(
      search,
      [](RequestRecorder& trial) -> double {
        if (trial.proposal.number != 1) return trial.suggest_float("x") * trial.suggest_float("y");
        EXPECT_THROW(trial.suggest_float("x"), InputError);
        return NAN;
      },
      3);
  EXPECT_EQ(dump_json(trials[0].params), R"({"x":0.1,"y":0.5})");
  EXPECT_EQ(trials[2].params["x"], 1.0);
  EXPECT_EQ(trials[2].params["y"], 0.2);
}

}  // namespace
}  // namespace lehr
