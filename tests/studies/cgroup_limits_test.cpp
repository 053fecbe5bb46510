#include "studies/process/cgroup_limits.h"

#include "tests/test_utils.h"

namespace lehr {
namespace {

/// `files` maps paths under sys/fs/cgroup to their contents.
CgroupLimits read_mock_limits(const std::string& memberships,
                              const std::map<std::string, std::string>& files) {
  const TemporaryDirectory root;
  const auto create_file = [&](const fs::path& path, const std::string& text) {
    fs::create_directories((root.get_path() / path).parent_path());
    write_file(root.get_path() / path, text);
  };
  create_file("proc/self/cgroup", memberships);
  for (const auto& [path, text] : files) create_file("sys/fs/cgroup/" + path, text + '\n');
  return read_cgroup_limits(root.get_path());
}

TEST(CgroupLimits, Version2UsesLowestQuotaOfAncestors) {
  const CgroupLimits limits = read_mock_limits("0::/a/b\n", {{"a/cpu.max", "250000 100000"},
                                                             {"a/b/cpu.max", "max 100000"},
                                                             {"a/memory.max", "4000"},
                                                             {"a/b/memory.max", "3000"},
                                                             {"other/memory.max", "1"}});
  EXPECT_EQ(limits.limit_core_count(64), 2);
  EXPECT_EQ(limits.limit_core_count(1), 1);
  EXPECT_EQ(limits.limit_worker_count(64, 900), 3);
  EXPECT_EQ(limits.limit_worker_count(64, 9000), 1);
}

TEST(CgroupLimits, Version1ReadsContainerCgroupMountedAsRoot) {
  const CgroupLimits limits = read_mock_limits("5:memory:/docker/x\n4:cpu,cpuacct:/docker/x\n",
                                               {{"cpu,cpuacct/cpu.cfs_quota_us", "25000"},
                                                {"cpu,cpuacct/cpu.cfs_period_us", "50000"},
                                                {"memory/memory.limit_in_bytes", "2048"}});
  EXPECT_EQ(limits.cpu_count, 0.5);
  EXPECT_EQ(limits.limit_core_count(8), 1);
  EXPECT_EQ(limits.memory_bytes, 2048);
}

TEST(CgroupLimits, UnlimitedValuesAreNoQuota) {
  const CgroupLimits limits = read_mock_limits(
      "2:memory:/\n1:cpu:/\n0::/\n", {{"cpu/cpu.cfs_quota_us", "-1"},
                                      {"cpu/cpu.cfs_period_us", "100000"},
                                      {"memory/memory.limit_in_bytes", "9223372036854771712"},
                                      {"memory.max", "max"}});
  EXPECT_EQ(limits.limit_core_count(8), 8);
  EXPECT_EQ(limits.memory_bytes, std::nullopt);
}

}  // namespace
}  // namespace lehr
