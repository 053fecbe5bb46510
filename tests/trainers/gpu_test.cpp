// Tests of GPU assignment, out-of-memory retries and the example cache. They need no GPU.
#include <atomic>
#include <latch>
#include <thread>

#include "tests/test_utils.h"
#include "trainers/gpu/example_cache.h"
#include "trainers/gpu/oom_retry_queue.h"
#include "trainers/libtorch/out_of_memory.h"
#include "trainers/spec/gpu_slots.h"

namespace lehr {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::SizeIs;
using testing::ThrowsMessage;

TEST(AssignGpus, WorkerCountIsLimitedByFreeMemoryAndCores) {
  EXPECT_THAT(assign_gpus({13, 5, 0}, 1, 64, {}), ElementsAre(0, 0, 1, 0));
  EXPECT_THAT(assign_gpus({1000, 1000}, 1, 64, {}), SizeIs(32));
  EXPECT_THAT(assign_gpus({1000, 1000}, 1, 3, {}), ElementsAre(0, 1, 0));
  EXPECT_THAT(assign_gpus({1, 2}, 100, 64, {}), ElementsAre(1));
  EXPECT_THAT(assign_gpus({2, 2}, 100, 1, 3), ElementsAre(0, 1, 0));
}

TEST(OomRetryQueue, OutOfMemoryTrialIsRetriedAfterAnotherEnds) {
  OomRetryQueue queue([] {});
  std::atomic<bool> is_memory_in_use = true;
  std::latch has_started(1);
  std::latch has_failed_twice(2);
  const std::jthread other_trial([&] {
    queue.run([&] {
      has_started.count_down();
      has_failed_twice.wait();
      is_memory_in_use = false;
    });
  });
  has_started.wait();
  int attempt_count = 0;
  queue.run([&] {
    ++attempt_count;
    if (!is_memory_in_use) return;
    has_failed_twice.count_down();
    throw GpuOutOfMemory("out of memory");
  });
  EXPECT_EQ(attempt_count, 3);
}

TEST(OomRetryQueue, TrialThatDoesNotFitAloneThrowsAfterReleasingMemory) {
  int release_count = 0;
  OomRetryQueue queue([&] { ++release_count; });
  EXPECT_THAT([&] { queue.run([] { throw GpuOutOfMemory("out of memory"); }); },
              ThrowsMessage<GpuOutOfMemory>(HasSubstr("more memory than the GPU has")));
  EXPECT_THAT([&] { queue.run([] { throw std::runtime_error("the loss is NaN"); }); },
              ThrowsMessage<std::runtime_error>(HasSubstr("NaN")));
  EXPECT_EQ(release_count, 1);
}

TEST(TranslateOutOfMemory, OnlyAllocationErrorsBecomeGpuOutOfMemory) {
  const auto throw_and_translate = [](const char* message) {
    translate_out_of_memory([&] { throw std::logic_error(message); });
  };
  for (const char* message :
       {"CUDA out of memory. Tried to allocate 20.00 MiB", "CUDA error: CUBLAS_STATUS_ALLOC_FAILED",
        "Not enough memory for workspace!",
        "GET was unable to find an engine to execute this computation"}) {
    EXPECT_THROW(throw_and_translate(message), GpuOutOfMemory) << message;
  }
  EXPECT_THROW(throw_and_translate("CUDA error: invalid argument"), std::logic_error);
}

TEST(ExampleCache, OverSizeLimitEvictsLeastRecentlyUsedUnusedEntry) {
  ExampleCache<int> cache(8 * 200);
  std::string uploaded_keys;
  const auto get_entry = [&](const std::string& key) {
    return cache.get(key, 100, [&] { return static_cast<int>((uploaded_keys += key).size()); });
  };
  const auto entry_in_use = get_entry("u");
  for (const char* key : {"a", "b", "c", "a", "d", "a", "b", "u"}) get_entry(key);
  EXPECT_EQ(uploaded_keys, "uabcdb");
  cache.clear_unused();
  EXPECT_EQ(get_entry("u"), entry_in_use);
  EXPECT_EQ(*get_entry("a"), 7);
}

}  // namespace
}  // namespace lehr
