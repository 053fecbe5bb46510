// ResourceMonitor: aborts jobs that exceed the timeout `per_trial.time` or the memory limit
// `per_trial.memory`.
#pragma once

#include <vector>

#include "studies/runner/worker_slot.h"

namespace lehr {

/// Both limits are enforced by polling, so the caller's polling interval sets their precision.
class ResourceMonitor {
 public:
  /// `reaper` must outlive this object.
  ResourceMonitor(const TrialLimits& limits, const ProcessReaper& reaper)
      : limits_(limits), reaper_(&reaper) {}

  /// Fails the slot's job with OutcomeCode::timeout if `job_seconds`, the time since it started,
  /// exceeds the limit. Returns whether it does.
  bool enforce_time_limit(WorkerSlot& slot, double job_seconds) const;

  /// Fails each job whose process tree exceeds the limit, with OutcomeCode::memory_limit. Scans
  /// /proc once per call if a limit is set. Remote and multiplexed processes are not measured.
  void enforce_memory_limit(const std::vector<WorkerSlot*>& slots) const;

 private:
  TrialLimits limits_;
  const ProcessReaper* reaper_;
};

}  // namespace lehr
