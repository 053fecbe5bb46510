// Property-based tests (RapidCheck) of spaces, moves, splits and resuming. ctest fixes the seed.
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <set>

#include "lehr/stored_study.h"
#include "lehr/tuner.h"
#include "search_spaces/grid_iterator.h"
#include "search_spaces/moves.h"
#include "search_spaces/unvisited_points.h"
#include "tests/studies/fault_injection_vfs.h"
#include "tests/test_utils.h"
#include "trainers/signals/data_plan.h"

namespace lehr {
namespace {

int generate_int(int low, int high) {
  return *rc::gen::resize(100, rc::gen::inRange(low, high + 1));
}

Json generate_scalar(bool is_small) {
  const int low = generate_int(-3, 5);
  switch (generate_int(0, is_small ? 2 : 5)) {
    case 0: return {{"type", "choice"}, {"values", {"no", true, 0.5}}};
    case 1: return {{"type", "ordinal"}, {"values", {low, low + 1, low + 10}}};
    case 2: return {{"type", "int"}, {"low", low}, {"high", low + generate_int(0, 3)}};
    case 3:
      return {{"type", "float"},
              {"low", low / 7.0},
              {"high", low + 9},
              {"step", generate_int(1, 9) / 10.0}};
    case 4:
      return {{"type", "int"}, {"low", 1}, {"high", generate_int(2, 1'000'000)}, {"log", true}};
    default:
      return {{"type", "float"}, {"low", std::pow(10, 5 * low)}, {"high", 1e30}, {"log", low < 0}};
  }
}

/// Generates a `space` section with lists, shared lengths and chained conditions.
Json generate_space(bool is_small = false) {
  Json space;
  for (int i = generate_int(1, is_small ? 3 : 6); i > 0; --i) {
    const std::string previous_name = fmt::format("p{}", i + 1);
    const Json previous = space.contains(previous_name) ? space[previous_name] : Json::object();
    Json parameter = generate_scalar(is_small);
    if (generate_int(0, 3) == 0) {
      const Json length_range{{"low", generate_int(0, 1)},
                              {"high", generate_int(1, is_small ? 2 : 4)}};
      parameter = {{"type", "list"},
                   {"item", parameter},
                   {"length", previous.contains("item") ? Json(previous_name) : length_range}};
    }
    if (previous.contains("values") && generate_int(0, 1) == 0)
      parameter["when"][previous_name] = previous["values"][generate_int(0, 2)];
    space[fmt::format("p{}", i)] = parameter;
  }
  return space;
}

RC_GTEST_PROP(Property, MovedPointRoundTripsThroughJson, (std::uint64_t seed)) {
  const Space space = parse_space(Field(generate_space()), Field(Json()));
  Random random(seed);
  Point point = space.get_start_point();
  for (int move = 0; move < 60; ++move) {
    RC_ASSERT(space.encode_params(Json::parse(dump_json(space.decode_point(point)))) == point);
    const double width = random.sample_uniform();
    if (move % 3 == 0) point = make_percent_move(space, point, random);
    if (move % 3 == 1) point = make_local_move(space, point, width, random);
    if (move % 3 == 2)
      point = make_crossover_move(space, point, space.sample_point(random), width, random);
  }
}

RC_GTEST_PROP(Property, SamplingExhaustsSmallSpaceWithoutDuplicates, (std::uint64_t seed)) {
  const Space space = parse_space(Field(generate_space(true)), Field(Json()));
  std::set<Point> remaining;
  for (GridIterator grid(space, 2); const std::optional<Point> point = grid.get_next_point();)
    RC_ASSERT(remaining.insert(*point).second);
  RC_PRE(remaining.size() < 300U);
  Random random(seed);
  for (UnvisitedPoints unvisited(space);
       const std::optional<Point> point = unvisited.sample_point(random);) {
    RC_ASSERT(remaining.erase(*point) == 1U);
    unvisited.mark_visited(*point);
  }
  RC_ASSERT(remaining.empty());
}

RC_GTEST_PROP(Property, SplitAssignsEachSampleToExactlyOnePart, ()) {
  std::vector<int> loads{0, 1, 2, 3, 4, 5};
  Random(generate_int(0, 999)).shuffle(loads);
  const double train = generate_int(10, 70) / 100.0;
  const double test = generate_int(5, 20) / 100.0;
  const std::vector<Json> splits{
      {{"by", "time"}, {"train", train}, {"validation", 1 - train - test}, {"test", test}},
      {{"by", "load"}, {"train", {loads[0], loads[1]}}, {"test", loads[2]}},
      {{"by", "load"},
       {"train", loads[0]},
       {"validation", loads[1]},
       {"test", {loads[2], loads[3]}}},
      {{"by", "load"}, {"folds", {loads[0], {loads[1], loads[3]}, loads[4]}}, {"test", loads[2]}}};
  const Json& split = splits[generate_int(0, 3)];
  std::string table = "file,label,sample_rate,load\n";
  for (int row = 0, row_count = generate_int(12, 30); row < row_count; ++row)
    table += fmt::format("{}.csv,{},1,{}\n", row, row / 6 % 2, row % 6);
  const TemporaryDirectory directory;
  const Json trainer{
      {"model", "linear"},
      {"data", {{"recordings", directory.write_file("r.csv", table)}, {"split", split}}}};

  const auto length = static_cast<std::size_t>(generate_int(1, 100'000));
  for (const PlannedRecording& planned :
       make_data_plan(TrainerSpec::parse(Field(trainer), "").data).recordings) {
    std::size_t end = 0;
    for (const SegmentRange& range : planned.ranges) {
      RC_ASSERT(range.get_sample_range(length).first == end);
      end = range.get_sample_range(length).second;
      if (split["by"] == "time") continue;
      const int load = std::stoi(planned.recording.cells.at("load"));
      RC_ASSERT((range.part == SplitPart::test) ==
                (std::ranges::count(split["test"], Json(load)) > 0));
    }
    RC_ASSERT(end == length);
  }
}

/// Runs a study with up to `workers` pending trials, which finish in random order. Before each
/// result, the tuner is reopened with `reopen_probability`, which interrupts the pending trials. A
/// result depends only on its parameters. Returns the stored trials with their timing set to 0.
Json run_tuner(const Json& study, double reopen_probability, Random random) {
  const TemporaryDirectory directory;
  std::optional<Tuner> tuner(std::in_place, dump_json(study), directory.get_path());
  for (std::vector<Suggestion> pending;;) {
    if (random.sample_bernoulli(reopen_probability)) {
      tuner.reset();
      tuner.emplace(dump_json(study), directory.get_path());
      pending.clear();
    }
    while (pending.size() < study["workers"]) {
      const std::optional<Suggestion> next = tuner->ask();
      if (!next) break;
      pending.push_back(*next);
    }
    if (pending.empty()) break;
    random.shuffle(pending);
    const int number = pending.back().number;
    const double loss =
        Random(std::hash<std::string>()(dump_json(pending.back().params))).sample_uniform();
    pending.pop_back();
    int step = 1;
    while (step <= 6 && tuner->report(number, loss + std::pow(0.1, step), step, 6)) ++step;
    if (step > 6) tuner->tell(number, loss < 0.1 ? Json() : Json(loss));
  }
  Json trials = StoredStudy(directory.get_path()).trials();
  for (Json& trial : trials) trial["started"] = trial["seconds"] = 0;
  return trials;
}

RC_GTEST_PROP(Property, ReproducibleStudyIsIndependentOfCompletionOrderAndResumes,
              (std::uint64_t seed)) {
  const FaultInjectionVfs vfs_without_sync;
  const Json study{{"seed", generate_int(0, 99)},
                   {"objective", {{"goal", "minimize"}}},
                   {"budget", {{"trials", generate_int(1, 25)}}},
                   {"workers", generate_int(1, 4)},
                   {"reproducible", true},
                   {"optimizer", StringList{"anneal", "anneal", "classic", "random",
                                            "grid"}[generate_int(0, 4)]},
                   {"space", generate_space()}};
  RC_ASSERT(dump_json(run_tuner(study, 0.2, Random(seed))) ==
            dump_json(run_tuner(study, 0, Random(seed + 1))));
}

}  // namespace
}  // namespace lehr
