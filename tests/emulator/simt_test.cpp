// The emulator must expose the synchronization errors that a GPU might hide.
#include "tests/emulator/simt.h"

#include <gtest/gtest.h>

namespace lehr::emulator {
namespace {

constexpr unsigned kThreadCount = 64;

/// Each thread writes its own element, and then reads that of thread `index ^ mask`.
int count_stale_reads(unsigned mask, bool has_barrier) {
  std::array<bool, kThreadCount> is_written{};
  int stale_count = 0;
  run_block(kThreadCount, 1, [&] {
    is_written.at(thread_index.x) = true;
    if (has_barrier) wait_for_block();
    stale_count += is_written.at(thread_index.x ^ mask) ? 0 : 1;
  });
  return stale_count;
}

TEST(Emulator, MissingBarrierCausesStaleReadsAcrossWarpsAndLanes) {
  for (const unsigned mask : {1, kLaneCount}) {
    EXPECT_EQ(count_stale_reads(mask, true), 0);
    EXPECT_EQ(count_stale_reads(mask, false), kThreadCount / 2);
  }
}

TEST(EmulatorDeathTest, SkippedBarrierOrWarpOperationAborts) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto skip_barrier = [] {
    if (thread_index.x < kLaneCount) wait_for_block();
  };
  EXPECT_DEATH(run_block(kThreadCount, 1, skip_barrier), "ended before a barrier");
  const auto skip_shuffle = [] {
    if (thread_index.x > 0) exchange_lanes(0, 1);
  };
  EXPECT_DEATH(run_block(kThreadCount, 1, skip_shuffle), "diverged");
}

}  // namespace
}  // namespace lehr::emulator
