#include "studies/analysis/study_analysis.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "search_spaces/space_parser.h"
#include "studies/analysis/dynamic_space.h"

namespace lehr {
namespace {

constexpr int kMaxSampledTrials = 2000;
constexpr int kMinTrialCount = 12;
// An objective is reported as constant if at least this many trials have completed.
constexpr int kMinConstantTrialCount = 3;

// A parameter is unimportant if a model with at least this R squared gives it a lower importance.
constexpr double kUnimportantMinRSquared = 0.8;
constexpr double kUnimportantThreshold = 0.005;

// A wider range is recommended if the best trial is within kBestBoundDistance of a bound, and all
// but one of the best kTopTrialCount are within kTopBoundDistance, as fractions of the range. An
// annealing chain also carries irrelevant values from trial to trial, so the model must confirm
// that the parameter has an effect.
constexpr double kRangeMinRSquared = 0.5;
constexpr double kRangeMinImportance = 0.02;
constexpr int kTopTrialCount = 5;
constexpr double kBestBoundDistance = 0.02;
constexpr double kTopBoundDistance = 0.15;

// The search is still improving if the last quarter of the trials contributed more than this
// fraction of the improvement since the first quarter.
constexpr double kMinLateImprovementFraction = 0.1;

/// A bound of 0 or 1 is assumed to be the natural limit of a rate, a fraction or a count.
bool can_extend_bound(const Domain& domain, bool is_upper) {
  const Json bound = domain.decode_coordinate(is_upper ? domain.high : domain.low);
  return domain.kind != Domain::Kind::choice && domain.count_values() > 2 && bound.is_number() &&
         bound != 0 &&
         (bound != 1 || (domain.kind == Domain::Kind::real && (domain.is_log_scale || !is_upper)));
}

/// `best_trials` is ordered best first and has at least kTopTrialCount items.
bool are_best_trials_at_bound(const std::vector<Trial>& best_trials, const std::string& name,
                              const Domain& domain, double bound) {
  const auto is_within = [&](const Trial& trial, double max_distance) {
    if (!trial.params.contains(name)) return false;
    const auto coordinate = domain.encode_value(trial.params[name]);
    return coordinate &&
           std::abs(domain.to_unit(*coordinate) - domain.to_unit(bound)) <= max_distance;
  };
  const auto near_count =
      std::count_if(best_trials.begin(), best_trials.begin() + kTopTrialCount,
                    [&](const Trial& trial) { return is_within(trial, kTopBoundDistance); });
  return is_within(best_trials[0], kBestBoundDistance) && near_count >= kTopTrialCount - 1;
}

/// Returns a warning if `objective` has one value in all complete `trials`.
std::optional<std::string> describe_constant_objective(const std::vector<Trial>& trials,
                                                       const Objective& objective) {
  std::set<double> values;
  int complete_count = 0;
  for (const Trial& trial : trials) {
    const Outcome& outcome = trial.run.outcome;
    if (trial.exclusion) continue;
    // A pruned trial was worse than the others.
    if (outcome.state == RunState::pruned) return std::nullopt;
    const std::optional<double> value = objective.extract_value(outcome.metrics);
    if (outcome.state != RunState::complete || !value) continue;
    values.insert(*value);
    ++complete_count;
  }
  if (values.size() != 1 || complete_count < kMinConstantTrialCount) return std::nullopt;
  return fmt::format(
      "the objective '{}' is constant: it is {} in all {} complete trials; check that the program "
      "uses its parameters and reports the intended number",
      objective.metric, *values.begin(), complete_count);
}

}  // namespace

StudyAnalysis::StudyAnalysis(StudyReader& reader)
    : study_(reader.read_study()), improvements_(reader.read_improvements()) {
  std::vector<Trial> sample = reader.sample_trials(kMaxSampledTrials);
  const Field root(study_.definition);
  space_ = study_.is_dynamic() ? infer_analysis_space(sample)
                               : parse_space(root["space"], root["constraints"]);
  if (study_.is_dynamic()) fill_missing_parameters(space_, sample);
  importance_model_ = ImportanceModel::fit(space_, sample);
  if (importance_model_) importances_ = importance_model_->compute_importances();
  add_constant_objective_warnings(reader, sample);
  add_budget_recommendation(reader);
  add_range_recommendations(reader);
  add_importance_recommendation();
}

bool StudyAnalysis::is_unimportant(std::size_t parameter_index) const {
  const Axis& axis = space_.get_axes()[space_.get_parameters()[parameter_index].axis];
  return importance_model_ && importance_model_->get_r_squared() >= kUnimportantMinRSquared &&
         importance_model_->get_trial_count() >=
             kMinTrialCount + 3 * std::ssize(space_.get_axes()) &&
         importances_[parameter_index] < kUnimportantThreshold && axis.domain.count_values() > 1 &&
         axis.conditions.empty();
}

void StudyAnalysis::add_constant_objective_warnings(StudyReader& reader,
                                                    const std::vector<Trial>& sample) {
  for (const Objective& objective : study_.objectives) {
    // Reading all trials is slow, so the sample is checked first.
    if (!describe_constant_objective(sample, objective)) continue;
    if (auto warning = describe_constant_objective(reader.read_trials(), objective))
      recommendations_.push_back(std::move(*warning));
  }
}

void StudyAnalysis::add_budget_recommendation(StudyReader& reader) {
  const int finished_count = reader.count_finished();
  if (finished_count < kMinTrialCount || improvements_.empty() || !study_.is_budget_limited())
    return;
  const int quarter_count = finished_count / 4;
  const double early_best =
      get_best_at_trial(improvements_, quarter_count).value_or(improvements_.front().value);
  const double late_best =
      get_best_at_trial(improvements_, finished_count - quarter_count).value_or(early_best);
  const double best = improvements_.back().value;
  if (std::abs(best - late_best) <= kMinLateImprovementFraction * std::abs(best - early_best))
    return;
  is_improving_ = true;
  recommendations_.push_back(
      fmt::format("the search was still improving, from {:.6g} to {:.6g} in its last {}", late_best,
                  best, format_count(quarter_count, "trial")));
}

void StudyAnalysis::add_range_recommendations(StudyReader& reader) {
  const std::vector<Trial> best_trials = reader.read_best_trials(kMinTrialCount);
  // If the best trials are tied, their order carries no information about the parameters.
  if (best_trials.size() < kMinTrialCount ||
      best_trials[0].run.outcome.value == best_trials.back().run.outcome.value)
    return;
  if (!importance_model_ || importance_model_->get_r_squared() < kRangeMinRSquared) return;
  for (std::size_t i = 0; i < space_.get_parameters().size(); ++i) {
    const Parameter& parameter = space_.get_parameters()[i];
    const Domain& domain = space_.get_axes()[parameter.axis].domain;
    if (parameter.is_list || importances_[i] < kRangeMinImportance) continue;
    for (const bool is_upper : {false, true}) {
      const double bound = is_upper ? domain.high : domain.low;
      if (!can_extend_bound(domain, is_upper) ||
          !are_best_trials_at_bound(best_trials, parameter.name, domain, bound))
        continue;
      recommendations_.push_back(fmt::format(
          "the best trials have {} at its {} bound, {}; try a wider range", parameter.name,
          is_upper ? "upper" : "lower", dump_json(domain.decode_coordinate(bound))));
    }
  }
}

void StudyAnalysis::add_importance_recommendation() {
  StringList names;
  for (std::size_t i = 0; i < importances_.size(); ++i) {
    if (is_unimportant(i)) names.push_back(space_.get_parameters()[i].name);
  }
  if (names.empty() || study_.objectives.size() > 1) return;
  recommendations_.push_back(
      fmt::format("{} had a negligible effect compared with the other parameters; try {}",
                  join(names), names.size() == 1 ? "a constant value" : "constant values"));
}

}  // namespace lehr
