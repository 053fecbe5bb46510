#include "lehr/tuner.h"

#include <fmt/format.h>

#include "lehr/stored_study.h"
#include "studies/store/study_reader.h"
#include "tests/test_utils.h"

namespace lehr {
namespace {

class TunerTest : public testing::Test {
 protected:
  Tuner open_tuner(int max_trials, const std::string& extra_yaml = "") {
    return Tuner(fmt::format("objective: {{goal: minimize}}\n"
                             "space: {{x: {{type: float, low: 0, high: 1}}}}\n"
                             "budget: {{trials: {}}}\n{}",
                             max_trials, extra_yaml),
                 directory.get_path());
  }

  static void tell_values(Tuner& tuner, const std::vector<double>& values) {
    for (const double value : values) tuner.tell(get_or_throw(tuner.ask()).number, value);
  }

  StopCode read_stop_code() {
    return get_or_throw(StudyReader(directory.get_path()).read_study().stop_reason).code;
  }

  Json read_best_number() { return StoredStudy(directory.get_path()).best()["number"]; }

  TemporaryDirectory directory;
};

TEST_F(TunerTest, BestIgnoresEarlierSelectionAfterExtendedStudyIsClosedEarly) {
  {
    Tuner tuner = open_tuner(2);
    tell_values(tuner, {3, 2});
    ASSERT_FALSE(tuner.ask());
  }
  EXPECT_EQ(read_stop_code(), StopCode::trial_budget);
  EXPECT_EQ(read_best_number(), 1);
  {
    Tuner tuner = open_tuner(10);
    tell_values(tuner, {1});
  }
  EXPECT_EQ(read_stop_code(), StopCode::caller_closed);
  EXPECT_EQ(read_best_number(), 2);
}

TEST_F(TunerTest, ReopeningFinishedStudyKeepsConfirmedSelection) {
  const std::string confirm_yaml = "confirm: {top: 2, seeds: 1}";
  {
    Tuner tuner = open_tuner(2, confirm_yaml);
    tell_values(tuner, {1, 2});
    // The repeats reverse the ranking of the search.
    while (const auto repeat = tuner.ask()) tuner.tell(repeat->number, 5 - repeat->number);
  }
  ASSERT_EQ(read_best_number(), 1);
  open_tuner(2, confirm_yaml);
  EXPECT_EQ(read_stop_code(), StopCode::trial_budget);
  EXPECT_EQ(read_best_number(), 1);
}

TEST_F(TunerTest, FailStoresCallerFailedCode) {
  Tuner tuner = open_tuner(2);
  tuner.fail(get_or_throw(tuner.ask()).number, "out of memory");
  const Json trial = StoredStudy(directory.get_path()).trials().at(0);
  EXPECT_EQ(trial["state"], "failed");
  EXPECT_EQ(trial["outcome_code"], "caller_failed");
  EXPECT_EQ(trial["message"], "out of memory");
}

TEST_F(TunerTest, IncompatibleChangeIsRejectedWithRemedy) {
  open_tuner(2);
  EXPECT_THAT([&] { open_tuner(2, "seed: 2"); },
              throws_input_error("seed: was 1, is now 2\nRevert the change"));
}

}  // namespace
}  // namespace lehr
