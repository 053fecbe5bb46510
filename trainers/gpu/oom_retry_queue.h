// Retries trials that run out of GPU memory (OOM).
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

namespace lehr {

/// A trial that throws GpuOutOfMemory waits for another trial to end, and then restarts. Other
/// trials are not delayed.
class OomRetryQueue {
 public:
  /// `release_memory` frees whatever no trial uses.
  explicit OomRetryQueue(std::function<void()> release_memory)
      : release_memory_(std::move(release_memory)) {}

  /// May call `trial` several times. Throws GpuOutOfMemory if it does not fit even alone, and
  /// propagates any other exception.
  void run(const std::function<void()>& trial);

 private:
  /// False if the trial ran out of memory.
  bool try_run(const std::function<void()>& trial);

  std::function<void()> release_memory_;
  std::mutex retry_mutex_;  // Trials retry one at a time, so that they cannot starve each other.
  std::mutex mutex_;
  std::condition_variable changed_;
  int running_count_ = 0;
  long started_count_ = 0;
  long ended_count_ = 0;
};

}  // namespace lehr
