#include "trainers/scoring/test_evaluation.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "trainers/readers/header_parsing.h"

namespace lehr {
namespace {

// The minimum L1 distance between two stored points of an ROC curve.
constexpr double kMinRocSpacing = 0.005;
// A column with more distinct values is treated as an identifier, not as an operating condition.
constexpr std::size_t kMaxConditionValues = 32;

struct AccuracyCounter {
  double total_count = 0;
  double correct_count = 0;

  void add_counts(double total, double correct) {
    total_count += total;
    correct_count += correct;
  }
  double get_accuracy() const { return correct_count / total_count; }
};

/// Returns the log odds of the softmax probability of `label`. Unlike probabilities, which round to
/// 1, log odds preserve the ranking of confident predictions.
double compute_log_odds(std::size_t label, std::span<const float> scores) {
  double max_other_score = std::numeric_limits<double>::lowest();
  for (std::size_t j = 0; j < scores.size(); ++j)
    max_other_score = j == label ? max_other_score : std::max<double>(max_other_score, scores[j]);
  double sum = 0;
  for (std::size_t j = 0; j < scores.size(); ++j)
    sum += j == label ? 0 : std::exp(scores[j] - max_other_score);
  return scores[label] - max_other_score - std::log(sum);
}

/// Returns the one-vs-rest `auc`, and `roc` as [false positive rate, true positive rate] points.
Json compute_roc(const Predictions& predictions, std::size_t label) {
  std::vector<std::pair<double, bool>> ranked;
  ranked.reserve(predictions.get_window_count());
  for (std::size_t i = 0; i < predictions.get_window_count(); ++i) {
    ranked.emplace_back(compute_log_odds(label, predictions.get_scores(i)),
                        std::cmp_equal(predictions.true_labels[i], label));
  }
  std::ranges::sort(ranked, std::greater());
  const auto positive_count =
      static_cast<double>(std::ranges::count(predictions.true_labels, label));
  const double negative_count = static_cast<double>(ranked.size()) - positive_count;

  std::vector<std::array<double, 2>> curve{{0, 0}};
  AccuracyCounter cumulative;
  AccuracyCounter previous;
  double area = 0;
  for (std::size_t i = 0; i < ranked.size(); ++i) {
    cumulative.add_counts(1, ranked[i].second ? 1 : 0);
    const bool is_last = i + 1 == ranked.size();
    if (!is_last && ranked[i + 1].first == ranked[i].first) continue;
    area += (cumulative.total_count - cumulative.correct_count - previous.total_count +
             previous.correct_count) *
            (cumulative.correct_count + previous.correct_count) / 2;
    previous = cumulative;
    const std::array point{(cumulative.total_count - cumulative.correct_count) / negative_count,
                           cumulative.correct_count / positive_count};
    const bool reaches_full_recall = point[1] == 1 && curve.back()[1] < 1;
    if (is_last || reaches_full_recall ||
        point[0] + point[1] >= curve.back()[0] + curve.back()[1] + kMinRocSpacing)
      curve.push_back(point);
  }
  return {{"auc", area / positive_count / negative_count}, {"roc", curve}};
}

using ClassCounts = std::vector<int>;  // Window counts, indexed by predicted class.

AccuracyCounter count_correct(const ClassCounts& counts, int label) {
  return {std::reduce(counts.begin(), counts.end(), 0.0), 1.0 * counts[label]};
}

void add_class_metrics(const Predictions& predictions, const DataPlan& plan,
                       TestEvaluation& evaluation) {
  std::vector<ClassCounts> confusion(predictions.class_count, ClassCounts(predictions.class_count));
  AccuracyCounter healthy;
  AccuracyCounter faulty;
  for (std::size_t i = 0; i < predictions.get_window_count(); ++i) {
    ++confusion[predictions.true_labels[i]][predictions.predicted_labels[i]];
    const bool is_healthy = plan.is_healthy[predictions.true_labels[i]];
    (is_healthy ? healthy : faulty)
        .add_counts(1, plan.is_healthy[predictions.predicted_labels[i]] == is_healthy ? 1 : 0);
  }
  double auc = 0;
  for (int label = 0; label < std::ssize(plan.class_names); ++label) {
    const AccuracyCounter counter = count_correct(confusion[label], label);
    Json entry{{"label", plan.class_names[label]},
               {"healthy", static_cast<bool>(plan.is_healthy[label])},
               {"windows", std::lround(counter.total_count)},
               {"recall", counter.get_accuracy()}};
    entry.update(compute_roc(predictions, label));
    auc += entry["auc"].get<double>();
    evaluation.details["classes"].push_back(entry);
  }
  evaluation.details["confusion"] = confusion;
  evaluation.metrics["auc"] = auc / static_cast<double>(predictions.class_count);
  if (healthy.total_count == 0 || faulty.total_count == 0) return;
  evaluation.metrics.update(
      {{"false_alarms", 1 - healthy.get_accuracy()}, {"missed_faults", 1 - faulty.get_accuracy()}});
}

/// Returns the accuracy for each value of each user-defined column of the recording table.
Json compute_condition_accuracies(const std::map<int, ClassCounts>& recordings,
                                  const DataPlan& plan) {
  Json conditions = Json::object();
  for (const auto& [column, unused] : plan.recordings[0].recording.cells) {
    if (contains({"file", "channels", "sample_rate", "recording", plan.label_column}, column))
      continue;
    std::vector<std::pair<std::string, AccuracyCounter>> counters;
    for (auto next = recordings.begin();
         next != recordings.end() && counters.size() <= kMaxConditionValues; ++next) {
      const PlannedRecording& planned = plan.recordings[next->first];
      const std::string& value = planned.recording.cells.at(column);
      auto match = std::ranges::find_if(
          counters, [&](const auto& entry) { return are_equivalent_cells(entry.first, value); });
      if (match == counters.end()) match = counters.insert(match, {value, {}});
      const AccuracyCounter recording_counter = count_correct(next->second, planned.label);
      match->second.add_counts(recording_counter.total_count, recording_counter.correct_count);
    }
    if (counters.size() > kMaxConditionValues) continue;
    for (const auto& [value, counter] : counters)
      conditions[column][value] = counter.get_accuracy();
  }
  return conditions;
}

void add_recording_metrics(const Predictions& predictions, const DataPlan& plan,
                           TestEvaluation& evaluation) {
  std::map<int, ClassCounts> recordings;
  for (std::size_t i = 0; i < predictions.get_window_count(); ++i) {
    ++recordings.try_emplace(predictions.recording_indices[i], predictions.class_count)
          .first->second[predictions.predicted_labels[i]];
  }
  // Table rows that are channels of the same recording count as one independent observation.
  std::map<std::pair<fs::path, std::string>, double> independent_recordings;
  AccuracyCounter majority_votes;
  for (const auto& [index, counts] : recordings) {
    const PlannedRecording& planned = plan.recordings[index];
    const AccuracyCounter counter = count_correct(counts, planned.label);
    const auto majority_label = std::ranges::max_element(counts) - counts.begin();
    majority_votes.add_counts(1, majority_label == planned.label ? 1 : 0);
    independent_recordings[{planned.recording.path, planned.recording.get_recording_id()}] +=
        counter.total_count;
    evaluation.details["recordings"].push_back({{"file", planned.recording.file},
                                                {"channels", join(planned.recording.channels, "+")},
                                                {"label", plan.class_names[planned.label]},
                                                {"verdict", plan.class_names[majority_label]},
                                                {"windows", std::lround(counter.total_count)},
                                                {"accuracy", counter.get_accuracy()}});
  }
  std::vector<double> window_counts;
  window_counts.reserve(independent_recordings.size());
  for (const auto& [recording, window_count] : independent_recordings)
    window_counts.push_back(window_count);
  const Interval interval =
      compute_accuracy_interval(predictions.compute_accuracy(), window_counts);
  evaluation.metrics["recording_accuracy"] = majority_votes.get_accuracy();
  evaluation.details.update({{"conditions", compute_condition_accuracies(recordings, plan)},
                             {"interval", {interval.low, interval.high}},
                             {"independent_recordings", independent_recordings.size()}});
}

}  // namespace

Interval compute_accuracy_interval(double accuracy, std::span<const double> window_counts) {
  constexpr double kZ = 1.959964;
  // Kish's effective sample size, which accounts for recordings of unequal length.
  const double total = std::reduce(window_counts.begin(), window_counts.end());
  const double effective_count =
      total * total /
      std::inner_product(window_counts.begin(), window_counts.end(), window_counts.begin(), 0.0);
  const double centre = (accuracy * effective_count + kZ * kZ / 2) / (effective_count + kZ * kZ);
  const double half_width = kZ *
                            std::sqrt(effective_count * accuracy * (1 - accuracy) + kZ * kZ / 4) /
                            (effective_count + kZ * kZ);
  return {std::clamp(centre - half_width, 0.0, accuracy),
          std::clamp(centre + half_width, accuracy, 1.0)};
}

TestEvaluation evaluate_predictions(const Predictions& predictions, const DataPlan& plan) {
  TestEvaluation evaluation{predictions.compute_metrics()};
  add_class_metrics(predictions, plan, evaluation);
  add_recording_metrics(predictions, plan, evaluation);
  return evaluation;
}

}  // namespace lehr
