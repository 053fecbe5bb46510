// The CPU and memory quotas that a container, systemd or Slurm imposes through cgroups.
#pragma once

#include <optional>

#include "base/files.h"

namespace lehr {

/// A member is absent if there is no quota.
struct CgroupLimits {
  std::optional<double> cpu_count;  ///< CPU time per wall-clock time; may be fractional.
  std::optional<double> memory_bytes;

  /// Returns `core_count`, reduced to the whole CPUs of the quota, and at least 1.
  int limit_core_count(int core_count) const;
  /// Returns `worker_count`, reduced to the workers that fit the memory quota, and at least 1.
  int limit_worker_count(int worker_count, double bytes_per_worker) const;
};

/// Returns the lowest quotas of this process's cgroup (v1 or v2) and its ancestors. Reads
/// `proc/self/cgroup` and `sys/fs/cgroup` under `root`; a missing file means no quota.
CgroupLimits read_cgroup_limits(const fs::path& root = "/");

}  // namespace lehr
