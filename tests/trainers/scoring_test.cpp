#include "tests/test_utils.h"
#include "trainers/scoring/test_evaluation.h"

namespace lehr {
namespace {

TEST(Predictions, MacroF1WeightsImbalancedClassesEqually) {
  const Json metrics = Predictions{.class_count = 3,
                                   .true_labels = {0, 0, 0, 0, 1, 2},
                                   .predicted_labels = {0, 0, 0, 1, 1, 0}}
                           .compute_metrics();
  EXPECT_DOUBLE_EQ(metrics["accuracy"], 4.0 / 6);
  EXPECT_DOUBLE_EQ(metrics["macro_f1"], (0.75 + 2.0 / 3 + 0) / 3);
}

/// Returns the fraction of simulated tests whose interval contains `true_accuracy`, when each
/// recording's windows are either all correct or all incorrect.
double measure_coverage(const std::vector<double>& window_counts, double true_accuracy,
                        bool assume_independent_windows) {
  constexpr int kSimulationCount = 4000;
  const double total = std::reduce(window_counts.begin(), window_counts.end());
  const std::vector<double> single_window_counts(static_cast<std::size_t>(total), 1);
  Random random(1);
  double covered_count = 0;
  for (int simulation = 0; simulation < kSimulationCount; ++simulation) {
    double correct_count = 0;
    for (const double count : window_counts)
      correct_count += random.sample_bernoulli(true_accuracy) ? count : 0;
    const Interval interval = compute_accuracy_interval(
        correct_count / total, assume_independent_windows ? single_window_counts : window_counts);
    covered_count += interval.low <= true_accuracy && true_accuracy <= interval.high ? 1 : 0;
  }
  return covered_count / kSimulationCount;
}

TEST(AccuracyInterval, CoversTrueAccuracyWithCorrelatedWindows) {
  for (const std::vector<double>& window_counts :
       {std::vector<double>(12, 30), {5, 5, 10, 20, 20, 60, 60, 90}}) {
    for (const double true_accuracy : {0.6, 0.8, 0.9}) {
      EXPECT_THAT(measure_coverage(window_counts, true_accuracy, false),
                  testing::AllOf(testing::Gt(0.92), testing::Lt(0.995)));
      EXPECT_LT(measure_coverage(window_counts, true_accuracy, true), 0.6);
    }
  }
}

}  // namespace
}  // namespace lehr
