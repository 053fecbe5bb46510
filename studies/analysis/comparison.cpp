#include "studies/analysis/comparison.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "studies/analysis/json_records.h"

namespace lehr {
namespace {

constexpr std::size_t kMaxMilestoneCount = 5;

enum class ProgressAxis : std::uint8_t { trials, time };

/// Returns the largest values of `unit` * (1, 2, 5, 10, 20, ...) that are less than `end`.
std::vector<double> make_milestones(double unit, double end) {
  std::vector<double> milestones;
  for (int power = 0; unit * std::pow(10, power) < end; ++power) {
    for (const double factor : {1, 2, 5}) {
      if (const double milestone = factor * unit * std::pow(10, power); milestone < end)
        milestones.push_back(milestone);
    }
  }
  const auto count = static_cast<long>(std::min(milestones.size(), kMaxMilestoneCount));
  milestones.erase(milestones.begin(), milestones.end() - count);
  return milestones;
}

/// Adds `by_trials` or `by_time` to each record. `improvements` has one element for each record.
void add_progress(Json& records, const std::vector<std::vector<Improvement>>& improvements,
                  ProgressAxis axis) {
  const bool is_time = axis == ProgressAxis::time;
  const char* key = is_time ? "seconds" : "trials";
  double end = 0;
  for (const Json& record : records) end = std::max(end, record[key].get<double>());
  const std::vector<double> milestones = make_milestones(is_time ? 0.01 : 1, end);
  for (std::size_t i = 0; i < records.size(); ++i) {
    Json& progress = records[i][is_time ? "by_time" : "by_trials"] = Json::array();
    for (const double milestone : milestones) {
      const auto best = is_time ? get_best_at_time(improvements[i], milestone)
                                : get_best_at_trial(improvements[i], static_cast<int>(milestone));
      progress.push_back({{key, is_time ? Json(milestone) : Json(std::lround(milestone))},
                          {"best", milestone <= records[i][key] ? to_json_or_null(best) : Json()}});
    }
  }
}

}  // namespace

StudyComparison compare_studies(const StringList& directories) {
  Json records;
  std::vector<std::vector<Improvement>> improvements;
  std::set<std::string> objectives;
  for (const std::string& directory : directories) {
    StudyReader reader(directory);
    const Json best = make_best_record(reader);
    Json& record = records.emplace_back(Json{{"dir", directory}});
    record.update(make_status_record(reader, best));
    record["mean"] = Field(best)["mean"].get_json();
    record["test_accuracy"] = Field(best)["test"]["accuracy"].get_json();
    improvements.push_back(reader.read_improvements());
    objectives.insert(dump_json({record["goal"], record["metric"]}));
  }
  add_progress(records, improvements, ProgressAxis::trials);
  add_progress(records, improvements, ProgressAxis::time);
  return {.records = std::move(records), .has_common_objective = objectives.size() <= 1};
}

}  // namespace lehr
