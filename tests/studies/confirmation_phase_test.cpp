#include "studies/scheduler/confirmation_phase.h"

#include "tests/studies/store_fixture.h"

namespace lehr {
namespace {

class ConfirmationPhaseTest : public StudyStoreFixture {
 protected:
  void SetUp() override {
    add_finished_run({0}, 0.99);
    add_finished_run({1}, 0.9);
    add_finished_run({2}, 0.5);
  }

  RunId select_run() {
    ConfirmationPhase(study, *store).finalize_selection();
    return store->read_selected_runs().back().run;
  }
};

TEST_F(ConfirmationPhaseTest, SelectsBestMeanOfRepeatsOverBestSearchValue) {
  add_finished_run({0, 1}, 0.95);
  add_finished_run({0, 2}, 0.6);
  add_finished_run({1, 1}, 0.8);
  add_finished_run({1, 2}, 0.85);
  EXPECT_EQ(select_run(), (RunId{1, 2}));
}

TEST_F(ConfirmationPhaseTest, CandidateWithFailedRepeatRanksLast) {
  add_finished_run({0, 1}, std::nullopt);
  add_finished_run({1, 1}, -5);
  EXPECT_EQ(select_run().trial, 1);
}

TEST_F(ConfirmationPhaseTest, IgnoresIncompleteRound) {
  add_finished_run({1, 1}, 1);
  EXPECT_EQ(select_run(), (RunId{0, 0}));
}

TEST_F(ConfirmationPhaseTest, ReturnsOnlyPendingRepeatsThatFitRemainingTime) {
  add_finished_run({0, 1}, 0.9);
  ConfirmationPhase phase(study, *store);
  EXPECT_EQ(get_or_throw(phase.get_next_repeat(10)).get_run_id(), (RunId{1, 1}));
  EXPECT_FALSE(phase.get_next_repeat(1.5));
  EXPECT_EQ(get_or_throw(phase.get_next_repeat(10)).get_run_id(), (RunId{0, 2}));
}

TEST_F(ConfirmationPhaseTest, ReservesAtMostOneThirdOfTimeBudget) {
  EXPECT_NEAR(ConfirmationPhase(study, *store).estimate_repeat_seconds(), 4.4, 1e-9);
  add_finished_run({3}, 1, 14);
  EXPECT_NEAR(ConfirmationPhase(study, *store).estimate_repeat_seconds(), 16.5, 1e-9);
  add_finished_run({4}, 1, 14);
  EXPECT_EQ(ConfirmationPhase(study, *store).estimate_repeat_seconds(), 0);
}

}  // namespace
}  // namespace lehr
