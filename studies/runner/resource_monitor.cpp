#include "studies/runner/resource_monitor.h"

#include <fmt/format.h>

namespace lehr {
namespace {

constexpr double kBytesPerMebibyte = 1 << 20;

}  // namespace

bool ResourceMonitor::enforce_time_limit(WorkerSlot& slot, double job_seconds) const {
  const std::optional<double> timeout_seconds = limits_.timeout_seconds;
  if (!timeout_seconds || job_seconds <= *timeout_seconds) return false;
  slot.abort_job(RunState::failed, OutcomeCode::timeout,
                 "time limit exceeded: per_trial.time is " + format_duration(*timeout_seconds));
  return true;
}

void ResourceMonitor::enforce_memory_limit(const std::vector<WorkerSlot*>& slots) const {
  const std::optional<double> max_bytes = limits_.max_memory_bytes;
  if (!max_bytes) return;
  const std::map<int, double> bytes_by_tag = reaper_->find_over_memory_limit(*max_bytes);
  for (WorkerSlot* slot : slots) {
    const auto entry = bytes_by_tag.find(slot->get_process_tag());
    if (entry == bytes_by_tag.end()) continue;
    slot->abort_job(
        RunState::failed, OutcomeCode::memory_limit,
        fmt::format(
            "memory limit exceeded: the trial used {:.0f} MiB, per_trial.memory is {:.0f} MiB",
            entry->second / kBytesPerMebibyte, *max_bytes / kBytesPerMebibyte));
  }
}

}  // namespace lehr
