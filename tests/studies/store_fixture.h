// A test fixture with an open StudyStore in a temporary directory.
#pragma once

#include "studies/store/runner_lock.h"
#include "studies/store/study_store.h"
#include "tests/test_utils.h"

namespace lehr {

class StudyStoreFixture : public testing::Test {
 protected:
  /// Also adds the proposal of a new trial, with x equal to its number.
  void start_run(RunId id) {
    if (id.repeat == 0 && !store->find_trial(id.trial)) {
      Trial trial;
      trial.run.id = id;
      trial.params = {{"x", id.trial}};
      store->add_proposal(trial);
    }
    store->start_run({id});
  }

  /// Stores a complete run, or a failed one if `value` is std::nullopt.
  void add_finished_run(RunId id, std::optional<double> value, double duration_seconds = 1) {
    start_run(id);
    store->end_run({.id = id,
                    .duration_seconds = duration_seconds,
                    .outcome = {value ? RunState::complete : RunState::failed,
                                value,
                                {{"value", to_json_or_null(value)}}}});
  }

  TemporaryDirectory directory;
  Study study =
      parse_study(Json::parse(R"({"name": "s", "objective": {"goal": "maximize"}, "worker": ["w"],
      "budget": {"time": 60}, "confirm": {"top": 2, "seeds": 2},
      "space": {"x": {"type": "int", "low": 0, "high": 9}}})"),
                  ".");
  std::unique_ptr<RunnerLock> lock = std::make_unique<RunnerLock>(directory.get_path());
  std::unique_ptr<StudyStore> store =
      std::make_unique<StudyStore>(directory.get_path(), study, StoreOptions{"text"});
};

}  // namespace lehr
