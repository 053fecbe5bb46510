#include "studies/backend/trial_backend.h"

#include <gtest/gtest.h>

#include "studies/backend/outcome.h"
#include "studies/backend/trainer_backend.h"

namespace lehr {
namespace {

using ProgramKind = ProgramConfig::Kind;

TEST(BackendTraits, TrainerProducesModelAndRejectsDataChanges) {
  const BackendTraits& traits = make_backend(ProgramKind::trainer)->get_traits();
  EXPECT_EQ(traits.default_metric, "accuracy");
  EXPECT_TRUE(traits.produces_model);
  EXPECT_TRUE(traits.confirm_by_default);
  EXPECT_EQ(traits.data_change_policy, DataChangePolicy::incompatible);
  EXPECT_EQ(dump_json(to_json(traits.tie_breakers)),
            R"([{"metric":"robustness","goal":"maximize"},)"
            R"({"metric":"parameters","goal":"minimize"},{"metric":"loss","goal":"minimize"}])");
}

TEST(BackendTraits, UserProgramsProduceNoModelAndBreakTiesByLoss) {
  for (const ProgramKind kind : {ProgramKind::command, ProgramKind::worker, ProgramKind::caller}) {
    const BackendTraits& traits = make_backend(kind)->get_traits();
    EXPECT_EQ(traits.default_metric, "value");
    EXPECT_FALSE(traits.produces_model);
    EXPECT_FALSE(traits.confirm_by_default);
    EXPECT_EQ(traits.data_change_policy, DataChangePolicy::program_change);
    EXPECT_EQ(dump_json(to_json(traits.tie_breakers)), R"({"metric":"loss","goal":"minimize"})");
  }
}

TEST(TrainerBackend, SetupMessageHasGpuIndexOnlyForGpuWorkers) {
  const Json setup{{"study", "s"}};
  const TrainerBackend cpu_backend({.setup = setup});
  EXPECT_FALSE(cpu_backend.get_gpu_index(1));
  EXPECT_EQ(cpu_backend.get_setup_message(1), "{\"setup\":{\"study\":\"s\"}}\n");

  const TrainerBackend gpu_backend({.setup = setup, .worker_gpus = {0, 3}});
  EXPECT_EQ(gpu_backend.get_gpu_index(1), 3);
  EXPECT_EQ(gpu_backend.get_setup_message(1), "{\"setup\":{\"study\":\"s\"},\"gpu\":3}\n");
}

TEST(MakeOutcome, DistinguishesMissingNonFiniteAndViolatingMetrics) {
  Study study;
  study.objectives = {{"loss"}};
  const Json limit = "size <= 10";
  study.limits.emplace_back(Field(limit));
  const auto get_code = [&](const char* metrics) {
    return make_outcome(study, Json::parse(metrics)).code;
  };
  EXPECT_EQ(get_code(R"({"loss": 1, "size": 10})"), OutcomeCode::none);
  EXPECT_EQ(get_code(R"({"loss": 1, "size": 11})"), OutcomeCode::limit_violated);
  EXPECT_EQ(get_code(R"({"loss": null, "size": 1})"), OutcomeCode::non_finite);
  EXPECT_EQ(get_code(R"({"loss": 1})"), OutcomeCode::missing_metric);
  EXPECT_EQ(get_code("{}"), OutcomeCode::missing_metric);
}

}  // namespace
}  // namespace lehr
