// Runs the trials of one GPU worker: on its GPU, or on the CPU where `device: auto` allows.
#pragma once

#include <atomic>
#include <future>

#include "trainers/gpu/oom_retry_queue.h"
#include "trainers/gpu/self_check.h"
#include "trainers/trainer.h"

namespace lehr {

/// Thread-safe.
class TrialExecutor {
 public:
  using NotifyCallback = std::function<void(const std::string& message)>;

  /// `configuration` is the worker's first input line; see studies/process/worker_multiplexer.h.
  /// `notify` receives the reason for each fallback to the CPU. Throws GpuError if `device` is
  /// `cuda` and the GPU cannot be used.
  TrialExecutor(const Json& configuration, NotifyCallback notify);

  /// Each thread calls this before its first trial.
  void attach_thread();
  std::size_t get_cache_bytes() const { return trainer_.get_spec().cache_bytes; }

  /// `cache` belongs to the calling thread. With `device: cuda`, a lost device ends the process,
  /// and the runner restarts its trials.
  Json run_trial(const TrialRequest& request, FeatureCache& cache, const StepCallback& on_step);

 private:
  TrialExecutor(const Json& configuration, NotifyCallback notify,
                std::future<std::unique_ptr<Gpu>> gpu);

  bool may_use_cpu() const { return trainer_.get_spec().device != Device::cuda; }
  /// Falls back to the CPU, or throws `error` as a GpuError if `device` is `cuda`.
  void disable_gpu(const std::exception& error);
  std::optional<Json> try_on_gpu(const TrialRequest& request, FeatureCache& cache,
                                 const StepCallback& on_step);

  NotifyCallback notify_;
  Trainer trainer_;
  std::unique_ptr<Gpu> gpu_;
  std::atomic<bool> is_gpu_enabled_ = true;
  SelfCheck self_check_;
  OomRetryQueue retry_queue_{[this] { gpu_->release_memory(); }};
};

}  // namespace lehr
