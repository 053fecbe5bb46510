#include "trainers/gpu/oom_retry_queue.h"

#include "trainers/gpu/gpu.h"

namespace lehr {

bool OomRetryQueue::try_run(const std::function<void()>& trial) {
  const auto add_counts = [&](int running, int started, int ended) {
    const std::scoped_lock lock(mutex_);
    running_count_ += running;
    started_count_ += started;
    ended_count_ += ended;
    changed_.notify_all();
  };
  add_counts(1, 1, 0);
  try {
    trial();
  } catch (const GpuOutOfMemory&) {
    add_counts(-1, 0, 0);
    return false;
  } catch (const std::exception&) {
    add_counts(-1, 0, 1);
    throw;
  }
  add_counts(-1, 0, 1);
  return true;
}

void OomRetryQueue::run(const std::function<void()>& trial) {
  if (try_run(trial)) return;
  const std::scoped_lock retry_lock(retry_mutex_);
  for (std::unique_lock lock(mutex_);;) {
    const bool was_idle = running_count_ == 0;
    const long started_count = started_count_;
    const long ended_count = ended_count_;
    lock.unlock();
    release_memory_();
    if (try_run(trial)) return;
    lock.lock();
    if (was_idle && started_count_ == started_count + 1) {
      throw GpuOutOfMemory(
          "the trial needs more memory than the GPU has free; reduce batch_size or the network, or "
          "increase hop");
    }
    changed_.wait(lock, [&] { return ended_count_ != ended_count || running_count_ == 0; });
  }
}

}  // namespace lehr
