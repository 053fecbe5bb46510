#include "studies/scheduler/stop_criteria.h"

#include <fmt/format.h>

#include "optimizer/ranking.h"

namespace lehr {

void StopCriteria::add_result(const TrialResult& result) {
  if (config_.target && is_feasible(result))
    has_reached_target_ |= result.losses[0] <= to_loss(goal_, *config_.target);
  if (!config_.no_improvement_limit) return;
  const bool is_improvement = result.is_complete() && update_pareto_front(pareto_front_, result);
  trials_since_improvement_ = is_improvement ? 0 : trials_since_improvement_ + 1;
}

std::optional<StopReason> StopCriteria::get_stop_reason() const {
  if (has_reached_target_) return StopReason{StopCode::target_reached, "the target is reached"};
  const std::optional<int> limit = config_.no_improvement_limit;
  if (!limit || trials_since_improvement_ < *limit) return std::nullopt;
  return StopReason{
      StopCode::no_improvement,
      fmt::format("there was no improvement in {}", format_count(*limit, "consecutive trial"))};
}

}  // namespace lehr
