// A model's predictions for a set of windows, and their classification metrics.
#pragma once

#include <span>

#include "trainers/models/examples.h"
#include "trainers/spec/architecture.h"

namespace lehr {

struct Predictions {
  std::size_t class_count = 0;
  std::vector<float> scores;  ///< [window][class]
  std::vector<int> true_labels;
  std::vector<int> predicted_labels;
  /// For each window, an index into DataPlan::recordings.
  std::vector<int> recording_indices;
  /// Summed over the windows. For capsules, the margin loss without the reconstruction loss.
  double loss_sum = 0;

  /// Appends `examples` with their scores, which are indexed by [example][class].
  void add_examples(const Architecture& architecture, const Examples& examples,
                    std::span<const float> example_scores);

  std::size_t get_window_count() const { return true_labels.size(); }
  std::span<const float> get_scores(std::size_t window_index) const {
    return std::span(scores).subspan(window_index * class_count, class_count);
  }

  double compute_accuracy() const;
  /// Returns `accuracy`, `macro_f1` and the mean `loss`.
  Json compute_metrics() const;
};

}  // namespace lehr
