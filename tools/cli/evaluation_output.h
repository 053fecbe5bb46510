// Terminal output for the selected model's evaluation on the test data.
#pragma once

#include "base/json.h"

namespace lehr {

/// Prints the test metrics in `best`, a result of make_best_summary(), with the accuracy's
/// confidence interval and the baseline model's accuracy.
void print_test_scores(const Json& best);

/// Prints the confusion matrix, the accuracy by operating condition and the recordings with the
/// lowest accuracy. `evaluation` is the `diagnosis` object of make_best_summary().
void print_test_evaluation(const Json& evaluation);

}  // namespace lehr
