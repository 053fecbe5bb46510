// Chooses the finalists and the result of a noisy study by the posterior mean of the objective.
#pragma once

#include <optional>
#include <vector>

#include "studies/store/study_reader.h"

namespace lehr {

struct Finalists {
  std::vector<Trial> trials;  ///< Best first, with distinct parameters.
  /// The posterior mean of the first trial's objective, if that decided the order.
  std::optional<double> estimate;
};

/// Returns up to `max_count` trials. They are ranked by posterior mean if a repeat within the
/// search has proved the objective to be noisy. If the values only look noisy, the best observed
/// trial is first and the others are ranked by posterior mean. Otherwise all are ranked by their
/// values.
Finalists select_finalists(const Study& study, StudyReader& reader, int max_count);

struct TrialEstimate {
  int trial = 0;
  double value = 0;  ///< The posterior mean of the objective.
};

/// Returns the trial with the best posterior mean, given the search and the confirmation `repeats`,
/// among the trials that `repeats` belong to. Returns std::nullopt if no repeat shows noise, or if
/// the study cannot be modeled.
std::optional<TrialEstimate> select_by_posterior_mean(const Study& study, StudyReader& reader,
                                                      const std::vector<Run>& repeats);

}  // namespace lehr
