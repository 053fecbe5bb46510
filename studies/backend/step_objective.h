// StepObjective: reads the primary objective from steps that may each report different metrics.
#pragma once

#include "studies/config/study.h"

namespace lehr {

/// An objective without a metric name reads the only metric reported. That rule must not apply to
/// a step that has only an auxiliary metric, such as `loss`, if other steps have `value`.
class StepObjective {
 public:
  explicit StepObjective(const Study& study)
      : objective_(study.get_primary_objective()),
        requires_name_(study.program.result.step_patterns.get_metric_names().size() > 1) {}

  /// Returns std::nullopt if the step does not report the objective as a finite number.
  std::optional<double> extract_value(const Json& step_metrics) {
    requires_name_ = requires_name_ || step_metrics.contains(objective_.metric);
    return requires_name_ ? find_metric(step_metrics, objective_.metric)
                          : objective_.extract_value(step_metrics);
  }

 private:
  Objective objective_;
  bool requires_name_;
};

}  // namespace lehr
