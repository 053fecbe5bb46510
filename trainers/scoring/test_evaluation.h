// Evaluates predictions on the test data: confusion matrix, ROC curves and AUC, accuracy per
// recording and per operating condition, and a confidence interval for the accuracy.
#pragma once

#include "trainers/scoring/predictions.h"
#include "trainers/signals/data_plan.h"

namespace lehr {

struct TestEvaluation {
  Json metrics;  ///< Scalar metrics.
  Json details;  ///< docs/scores.md lists the keys of both objects.
};

/// `predictions` must contain at least one window of every class.
TestEvaluation evaluate_predictions(const Predictions& predictions, const DataPlan& plan);

/// Returns the 95 % Wilson score interval of an accuracy measured on recordings with the given
/// window counts. Each recording counts as one observation, so the interval is valid even if the
/// errors within a recording are perfectly correlated.
Interval compute_accuracy_interval(double accuracy, std::span<const double> window_counts);

}  // namespace lehr
