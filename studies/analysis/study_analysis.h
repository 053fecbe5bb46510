// Analysis of a study's trials: parameter importances, and recommendations for the search space and
// the budget.
#pragma once

#include "studies/analysis/importance_model.h"
#include "studies/store/study_reader.h"

namespace lehr {

/// The importance model is fitted to a sample of the trials, so its cost is bounded.
class StudyAnalysis {
 public:
  explicit StudyAnalysis(StudyReader& reader);
  StudyAnalysis(const StudyAnalysis&) = delete;
  StudyAnalysis& operator=(const StudyAnalysis&) = delete;
  ~StudyAnalysis() = default;

  const Space& get_space() const { return space_; }
  const std::optional<ImportanceModel>& get_importance_model() const { return importance_model_; }
  /// Indexed like Space::get_parameters(); empty if there is no importance model.
  const std::vector<double>& get_importances() const { return importances_; }
  const std::vector<Improvement>& get_improvements() const { return improvements_; }
  /// Returns one sentence per recommendation for which the trials give sufficient evidence.
  const StringList& get_recommendations() const { return recommendations_; }

  /// Whether the last quarter of the trials improved the best value enough to justify a larger
  /// budget.
  bool is_improving() const { return is_improving_; }

 private:
  bool is_unimportant(std::size_t parameter_index) const;
  void add_constant_objective_warnings(StudyReader& reader, const std::vector<Trial>& sample);
  void add_budget_recommendation(StudyReader& reader);
  void add_range_recommendations(StudyReader& reader);
  void add_importance_recommendation();

  StudyRecord study_;
  Space space_;
  std::optional<ImportanceModel> importance_model_;
  std::vector<Improvement> improvements_;
  std::vector<double> importances_;
  StringList recommendations_;
  bool is_improving_ = false;
};

}  // namespace lehr
