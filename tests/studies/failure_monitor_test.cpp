#include "studies/scheduler/failure_monitor.h"

#include <functional>

#include "studies/scheduler/scheduler.h"
#include "studies/store/runner_lock.h"
#include "tests/test_utils.h"

namespace lehr {
namespace {

using testing::HasSubstr;

/// Runs a study with one worker and a simulated program, in the way that the runner does.
class FailureMonitorTest : public testing::Test {
 protected:
  /// Returns an error message, or "" for a success.
  using Program = std::function<std::string(const TrialRequest& request)>;

  void set_study(const char* overrides) {
    Json tree = Json::parse(R"({"name": "s", "objective": {"goal": "minimize"}, "worker": ["w"],
        "budget": {"trials": 40}, "optimizer": "random",
        "space": {"x": {"type": "float", "low": 0, "high": 1}}})");
    tree.update(Json::parse(overrides));
    study = parse_study(tree, ".");
  }

  /// Runs or resumes the study. Returns the error that stopped it, or "".
  std::string run_program(const Program& program) {
    store.reset();
    store = std::make_unique<StudyStore>(directory.get_path(), study, StoreOptions{"text"});
    FailureMonitor monitor(study, *store);
    Scheduler scheduler(study, *store);
    std::string error;
    while (error.empty() && !scheduler.is_done()) {
      scheduler.advance_phase(now, monitor.needs_probes());
      if (ProbeSeries* probes = monitor.get_probes()) {
        if (const std::optional<Job> probe = probes->get_next_probe()) {
          ++probe_count;
          monitor.add_probe(execute_job(program, *probe));
        } else {
          error = monitor.format_error();
          monitor.reopen_failures();
        }
      } else if (const auto job = scheduler.get_next_job(now, monitor.needs_probes())) {
        lehr::Run run = execute_job(program, *job);
        store->start_run(run);
        scheduler.end_run(run, now);
        monitor.add_run(run);
      } else if (monitor.needs_probes()) {
        monitor.start_probes();
      }
    }
    store->commit(now);
    return error;
  }

  lehr::Run execute_job(const Program& program, const Job& job) {
    lehr::Run run{job.get_run_id(), job.request.seed, 0, now++, 1};
    const double value = job.request.params.value("x", 0.0);
    run.outcome = {RunState::complete, value, {{"value", value}}};
    if (const std::string error = program(job.request); !error.empty()) {
      run.outcome = {
          .state = RunState::failed, .message = error, .code = OutcomeCode::nonzero_exit};
    }
    return run;
  }

  int count_trials(RunState state) const { return store->count_by_state()[state]; }

  static Program fail_from_trial(int number) {
    return [number](const TrialRequest& request) {
      return request.trial >= number ? "disk full" : "";
    };
  }
  static std::string run_successfully(const TrialRequest& /*request*/) { return ""; }

  TemporaryDirectory directory;
  RunnerLock lock{directory.get_path()};
  Study study;
  std::unique_ptr<StudyStore> store;
  double now = 0;
  int probe_count = 0;
};

TEST_F(FailureMonitorTest, StopsAtStartEvenIfMessagesDiffer) {
  set_study("{}");
  const auto program = [](const TrialRequest& request) {
    return std::string(1 + request.trial % 7, 'x');
  };
  EXPECT_THAT(run_program(program), HasSubstr("the first 5 trials failed, and 10 other points"));
  EXPECT_EQ(count_trials(RunState::interrupted), 5);
  EXPECT_EQ(run_program(run_successfully), "");
  EXPECT_EQ(count_trials(RunState::complete), 40);
}

TEST_F(FailureMonitorTest, StopsInMidStudyAndRerunsSamePoints) {
  set_study(R"({"optimizer": "anneal"})");
  EXPECT_THAT(run_program(fail_from_trial(20)),
              HasSubstr("the last 5 trials failed with the same error"));
  EXPECT_EQ(probe_count, 3);
  EXPECT_EQ(store->count_finished(), 20);
  const Json params = store->read_trial(24).params;
  EXPECT_EQ(run_program(run_successfully), "");
  EXPECT_EQ(count_trials(RunState::complete), 40);
  EXPECT_EQ(store->read_trial(24).params, params);
}

TEST_F(FailureMonitorTest, StopsIfLastTwoTrialsFail) {
  set_study("{}");
  EXPECT_THAT(run_program(fail_from_trial(38)), HasSubstr("the last 2 trials"));
  EXPECT_EQ(run_program(run_successfully), "");
  EXPECT_EQ(count_trials(RunState::complete), 40);
}

TEST_F(FailureMonitorTest, ReopensFailedRepeats) {
  set_study(R"({"confirm": {"top": 2, "seeds": 2}})");
  const auto program = [](const TrialRequest& request) {
    return request.repeat > 0 || request.trial >= 40 ? "disk full" : "";
  };
  EXPECT_THAT(run_program(program), HasSubstr("the last 4 repeats"));
  EXPECT_TRUE(store->read_selected_runs().empty());
  EXPECT_EQ(run_program(run_successfully), "");
  EXPECT_EQ(store->read_selected_runs().at(0).run.repeat, 1);
}

TEST_F(FailureMonitorTest, EachResumptionGetsFurther) {
  set_study("{}");
  for (const int expected_count : {5, 10, 15}) {
    EXPECT_NE(run_program(fail_from_trial(3)), "");
    EXPECT_EQ(count_trials(RunState::interrupted), expected_count);
  }
}

TEST_F(FailureMonitorTest, ResumptionReopensStudyWithOnlyFailures) {
  set_study(R"({"budget": {"trials": 3}})");
  EXPECT_EQ(run_program(fail_from_trial(0)), "");
  EXPECT_EQ(count_trials(RunState::failed), 3);
  EXPECT_EQ(run_program(run_successfully), "");
  EXPECT_EQ(count_trials(RunState::complete), 3);
}

TEST_F(FailureMonitorTest, ContinuesThroughFailingRowsOfGrid) {
  set_study(R"({"optimizer": "grid", "budget": {"trials": 200}, "space": {
      "model": {"type": "int", "low": 1, "high": 20}, "x": {"type": "int", "low": 1, "high": 10}}})");
  const auto program = [](const TrialRequest& request) {
    return request.params["model"] == 20 ? "" : "out of memory";
  };
  EXPECT_EQ(run_program(program), "");
  EXPECT_EQ(count_trials(RunState::complete), 10);
  EXPECT_EQ(count_trials(RunState::failed), 190);
}

TEST_F(FailureMonitorTest, FindsOnlyWorkingChoice) {
  set_study(R"({"optimizer": "grid", "space": {"c": {"type": "choice",
      "values": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22]}}})");
  EXPECT_EQ(run_program([](const TrialRequest& request) {
              return request.params["c"] == 21 ? "" : "unsupported";
            }),
            "");
  EXPECT_EQ(count_trials(RunState::complete), 1);
}

TEST_F(FailureMonitorTest, ProbesRarelyInLargeFailingRegion) {
  set_study(R"({"budget": {"trials": 1000}})");
  EXPECT_EQ(run_program([](const TrialRequest& request) {
              return request.params["x"] < 0.05 ? "" : "diverged";
            }),
            "");
  EXPECT_EQ(store->count_finished(), 1000);
  EXPECT_LE(probe_count, 10);
}

TEST_F(FailureMonitorTest, ContinuesIfProgramRefusesToRerunPoint) {
  set_study(R"({"budget": {"trials": 200}})");
  std::set<double> seen_values;
  const auto program = [&](const TrialRequest& request) {
    if (!seen_values.insert(request.params["x"].get<double>()).second) return "output exists";
    return request.params["x"] < 0.3 ? "" : "diverged";
  };
  EXPECT_EQ(run_program(program), "");
  EXPECT_GT(probe_count, 3);
}

TEST_F(FailureMonitorTest, TrialThatStartedEarlierDoesNotExplainFailure) {
  set_study(R"({"workers": 2})");
  ASSERT_EQ(run_program(run_successfully), "");
  FailureMonitor monitor(study, *store);
  for (const double start_seconds : {101, 102})
    monitor.add_run({.start_seconds = start_seconds, .outcome = {RunState::failed}});
  monitor.add_run({.start_seconds = 100, .duration_seconds = 9, .outcome = {RunState::complete}});
  EXPECT_TRUE(monitor.needs_probes());
  monitor.add_run({.start_seconds = 103, .duration_seconds = 9, .outcome = {RunState::complete}});
  EXPECT_FALSE(monitor.needs_probes());
}

}  // namespace
}  // namespace lehr
