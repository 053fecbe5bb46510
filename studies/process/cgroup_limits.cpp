#include "studies/process/cgroup_limits.h"

#include <algorithm>
#include <fstream>

#include "base/text.h"

namespace lehr {
namespace {

// cgroup v1 writes "no limit" as a number close to 2^63.
constexpr double kUnlimitedQuota = 0x1p62;

/// Returns the positive number in a column of the file; std::nullopt for `max`, -1 or no file.
std::optional<double> read_quota(const fs::path& path, int column_index = 0) {
  std::ifstream stream(path);
  std::string text;
  for (int i = 0; i <= column_index; ++i) stream >> text;
  const std::optional<double> number = stream ? parse_number(text) : std::nullopt;
  return number && *number > 0 && *number < kUnlimitedQuota ? number : std::nullopt;
}

void lower_limit(std::optional<double>& limit, std::optional<double> quota,
                 std::optional<double> divisor = 1) {
  if (quota && divisor) limit = std::min(limit.value_or(kUnlimitedQuota), *quota / *divisor);
}

void apply_cgroup_quotas(const fs::path& directory, CgroupLimits& limits) {
  lower_limit(limits.cpu_count, read_quota(directory / "cpu.max"),
              read_quota(directory / "cpu.max", 1));
  lower_limit(limits.cpu_count, read_quota(directory / "cpu.cfs_quota_us"),
              read_quota(directory / "cpu.cfs_period_us"));
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"})
    lower_limit(limits.memory_bytes, read_quota(directory / name));
}

}  // namespace

int CgroupLimits::limit_core_count(int core_count) const {
  return std::max(1,
                  static_cast<int>(std::min<double>(core_count, cpu_count.value_or(core_count))));
}

int CgroupLimits::limit_worker_count(int worker_count, double bytes_per_worker) const {
  if (!memory_bytes) return worker_count;
  return std::max(
      1, static_cast<int>(std::min<double>(worker_count, *memory_bytes / bytes_per_worker)));
}

CgroupLimits read_cgroup_limits(const fs::path& root) {
  CgroupLimits limits;
  std::ifstream memberships(root / "proc/self/cgroup");
  std::string hierarchy_id;
  std::string controllers;
  std::string cgroup_path;
  // Each line is "ID:CONTROLLERS:PATH". CONTROLLERS is empty in v2, and names the mount in v1.
  while (std::getline(memberships, hierarchy_id, ':') &&
         std::getline(memberships, controllers, ':') && std::getline(memberships, cgroup_path)) {
    StringList mount_names = split(controllers, ',');
    mount_names.push_back(controllers);
    for (const std::string& mount_name : mount_names) {
      // A container may have its own cgroup mounted as the root, where PATH does not exist.
      fs::path directory = root / "sys/fs/cgroup" / mount_name;
      apply_cgroup_quotas(directory, limits);
      for (const fs::path& component : fs::path(cgroup_path).relative_path())
        apply_cgroup_quotas(directory /= component, limits);
    }
  }
  return limits;
}

}  // namespace lehr
