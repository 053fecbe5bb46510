#include "tools/cli/evaluation_output.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "tools/cli/output.h"

namespace lehr {
namespace {

// These limits do not apply to `--format json`.
constexpr std::size_t kMaxConfusionMatrixClasses = 16;
constexpr std::size_t kMaxListedRecordings = 8;

std::string format_fraction(const Json& value) {
  return fmt::format("{:.3f}", value.get<double>());
}

void print_baseline(const Json& baseline) {
  if (baseline.contains("error")) {
    print_entry("baseline", "unavailable: " + to_display_string(baseline["error"]));
    return;
  }
  print_entry("baseline",
              fmt::format("untuned linear model on {}: validation accuracy {}, test accuracy {}",
                          to_display_string(baseline["features"]),
                          format_fraction(baseline["validation"]["accuracy"]),
                          format_fraction(baseline["test"]["accuracy"])));
}

void print_class_scores(const Json& evaluation) {
  const Json& classes = evaluation["classes"];
  const bool has_matrix = classes.size() <= kMaxConfusionMatrixClasses;
  ResultTable table{{"class", "recall", "auc"}};
  for (std::size_t i = 0; i < classes.size(); ++i) {
    const Json& scores = classes[i];
    Json& row = table.rows.emplace_back(
        Json::array({fmt::format("{:>2} {}", i + 1, to_display_string(scores["label"])),
                     format_fraction(scores["recall"]), format_fraction(scores["auc"])}));
    if (!has_matrix) continue;
    table.columns.push_back(std::to_string(i + 1));
    row.insert(row.end(), evaluation["confusion"][i].begin(), evaluation["confusion"][i].end());
  }
  print_line(has_matrix
                 ? "\ntest scores by class, and confusion matrix (windows by predicted class):"
                 : "\ntest scores by class:");
  print_table(table, OutputFormat::table);
}

void print_condition_scores(const Json& conditions) {
  bool is_first = true;
  for (const auto& [column, accuracies] : conditions.items()) {
    if (accuracies.size() < 2) continue;
    if (std::exchange(is_first, false)) print_line("\naccuracy by condition:");
    StringList entries;
    for (const auto& [value, accuracy] : accuracies.items())
      entries.push_back(fmt::format("{}: {}", value, format_fraction(accuracy)));
    print_entry(column, join(entries));
  }
}

void print_misclassified_recordings(std::vector<Json> recordings) {
  const long total_count = std::ssize(recordings);
  std::erase_if(recordings, [](const Json& recording) { return recording["accuracy"] == 1; });
  if (recordings.empty()) return;
  std::ranges::stable_sort(
      recordings, {}, [](const Json& recording) { return recording["accuracy"].get<double>(); });
  print_line(fmt::format("\n{} of {} had misclassified windows{}:", recordings.size(),
                         format_count(total_count, "recording"),
                         recordings.size() > kMaxListedRecordings ? "; the least accurate" : ""));
  recordings.resize(std::min(recordings.size(), kMaxListedRecordings));
  ResultTable table{{"file", "label", "majority prediction", "accuracy"}};
  for (const Json& recording : recordings) {
    table.rows.push_back({recording["file"], recording["label"], recording["verdict"],
                          format_fraction(recording["accuracy"])});
  }
  print_table(table, OutputFormat::table);
}

}  // namespace

void print_test_scores(const Json& best) {
  const Json& test = best["test"];
  if (!best.contains("diagnosis")) {
    print_entry("test", format_key_values(test));
    return;
  }
  const Json& evaluation = best["diagnosis"];
  print_entry(
      "test",
      fmt::format(
          "accuracy {}, macro F1 {}, AUC {}{}", format_fraction(test["accuracy"]),
          format_fraction(test["macro_f1"]), format_fraction(test["auc"]),
          evaluation["refit"].get<bool>() ? "; refitted on the training and validation data" : ""));
  print_entry("", fmt::format("95 % confidence interval {} to {}, based on {}, not on windows",
                              format_fraction(evaluation["interval"][0]),
                              format_fraction(evaluation["interval"][1]),
                              format_count(evaluation["independent_recordings"], "recording")));
  if (test.contains("false_alarms")) {
    print_entry(
        "",
        fmt::format("false alarms {} of healthy windows, missed faults {} of faulty windows",
                    format_fraction(test["false_alarms"]), format_fraction(test["missed_faults"])));
  } else {
    print_entry("", "set trainer.data.healthy to report false alarms and missed faults");
  }
  print_baseline(evaluation["baseline"]);
}

void print_test_evaluation(const Json& evaluation) {
  print_class_scores(evaluation);
  print_condition_scores(evaluation["conditions"]);
  print_misclassified_recordings(evaluation["recordings"]);
}

}  // namespace lehr
