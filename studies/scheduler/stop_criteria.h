// StopCriteria: early stopping of the search by `stop.target` and `stop.patience`.
#pragma once

#include <optional>
#include <vector>

#include "studies/config/study.h"
#include "studies/store/status_codes.h"

namespace lehr {

class StopCriteria {
 public:
  /// `goal` is that of the primary objective.
  StopCriteria(const StopConfig& config, Goal goal) : config_(config), goal_(goal) {}

  /// Call for each finished trial, in the order in which the optimizer receives the results. A
  /// result counts as an improvement if it extends the Pareto front.
  void add_result(const TrialResult& result);

  /// Returns std::nullopt while neither criterion is met.
  std::optional<StopReason> get_stop_reason() const;

 private:
  StopConfig config_;
  Goal goal_;
  std::vector<TrialResult> pareto_front_;
  int trials_since_improvement_ = 0;
  bool has_reached_target_ = false;
};

}  // namespace lehr
