#include "trainers/scoring/predictions.h"

#include <algorithm>

#include "trainers/models/losses.h"

namespace lehr {

void Predictions::add_examples(const Architecture& architecture, const Examples& examples,
                               std::span<const float> example_scores) {
  class_count = architecture.class_count;
  scores.insert(scores.end(), example_scores.begin(), example_scores.end());
  recording_indices.insert(recording_indices.end(), examples.recording_indices.begin(),
                           examples.recording_indices.end());
  std::vector<float> unused_gradient(class_count);
  for (const int label : examples.labels) {
    const std::span<const float> row = get_scores(get_window_count());
    true_labels.push_back(label);
    predicted_labels.push_back(static_cast<int>(std::ranges::max_element(row) - row.begin()));
    loss_sum += compute_classification_loss(architecture, row, label, unused_gradient);
  }
}

double Predictions::compute_accuracy() const {
  const double correct_count =
      std::inner_product(true_labels.begin(), true_labels.end(), predicted_labels.begin(), 0.0,
                         std::plus(), std::equal_to());
  return correct_count / static_cast<double>(get_window_count());
}

Json Predictions::compute_metrics() const {
  std::vector<double> true_positives(class_count);
  std::vector<double> f1_denominators(class_count);  // 2 TP + FP + FN.
  for (std::size_t i = 0; i < get_window_count(); ++i) {
    true_positives[true_labels[i]] += true_labels[i] == predicted_labels[i] ? 1 : 0;
    ++f1_denominators[true_labels[i]];
    ++f1_denominators[predicted_labels[i]];
  }
  double f1_sum = 0;
  for (std::size_t label = 0; label < class_count; ++label)
    f1_sum += 2 * true_positives[label] / std::max(f1_denominators[label], 1.0);
  return {{"accuracy", compute_accuracy()},
          {"macro_f1", f1_sum / static_cast<double>(class_count)},
          {"loss", loss_sum / static_cast<double>(get_window_count())}};
}

}  // namespace lehr
