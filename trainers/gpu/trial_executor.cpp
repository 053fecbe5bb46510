#include "trainers/gpu/trial_executor.h"

#include <fmt/format.h>

#include <iostream>

#include "trainers/gpu/device_choice.h"

namespace lehr {
namespace {

/// With a launcher, `gpu` is the worker's index on its host, whose GPUs only the worker can query.
/// For `device: auto` the runner then sends a workload, and the worker chooses the device.
std::unique_ptr<Gpu> open_assigned_gpu(const Json& configuration) {
  const int index = configuration.at("gpu");
  const Json workload = configuration.at("setup").value("workload", Json());
  check_gpu_driver();
  if (workload.is_null()) return open_gpu(index % count_gpus());

  const auto throw_if_rejected = [](const std::string& reason) {
    if (!reason.empty()) throw GpuError(reason);
  };
  throw_if_rejected(check_duration(workload));
  // Processes that share a GPU are time-sliced, and would be slower than on one core each.
  if (index >= count_gpus()) throw GpuError("each GPU of the host already has a worker");
  std::unique_ptr<Gpu> gpu = open_gpu(index);
  throw_if_rejected(check_throughput(workload, *gpu, 1, 1));
  return gpu;
}

/// A restarted trial repeats its epochs. The wrapper reports each step to the runner only once.
StepCallback report_each_step_once(const StepCallback& on_step) {
  struct State {
    std::int64_t last_step = 0;
    StepAction last_action = StepAction::proceed;
  };
  return [&on_step, state = std::make_shared<State>()](const WorkerMessage& message) {
    if (message.step > state->last_step) *state = {message.step, on_step(message)};
    return message.step == state->last_step ? state->last_action : StepAction::proceed;
  };
}

}  // namespace

// The GPU starts while the recordings load.
TrialExecutor::TrialExecutor(const Json& configuration, NotifyCallback notify)
    : TrialExecutor(configuration, std::move(notify),
                    std::async(std::launch::async, open_assigned_gpu, configuration)) {}

TrialExecutor::TrialExecutor(const Json& configuration, NotifyCallback notify,
                             std::future<std::unique_ptr<Gpu>> gpu)
    : notify_(std::move(notify)), trainer_(configuration.at("setup")) {
  try {
    gpu_ = gpu.get();
  } catch (const std::runtime_error& error) {
    disable_gpu(error);
  }
}

void TrialExecutor::attach_thread() try {
  if (is_gpu_enabled_) gpu_->attach_thread();
} catch (const std::runtime_error& error) {
  disable_gpu(error);
}

void TrialExecutor::disable_gpu(const std::exception& error) {
  const std::string reason = split(error.what(), '\n').at(0);
  if (!may_use_cpu())
    throw GpuError("trainer.device is cuda, but the GPU cannot be used: " + reason);
  if (is_gpu_enabled_.exchange(false)) notify_("training on the CPU: " + reason);
}

std::optional<Json> TrialExecutor::try_on_gpu(const TrialRequest& request, FeatureCache& cache,
                                              const StepCallback& on_step) try {
  const auto make_network = [this](const TrainingTask& task, const Weights& weights) {
    self_check_.check_once(*gpu_, task, weights);
    return gpu_->make_network(task, weights, Precision::tf32);
  };
  Json metrics;
  retry_queue_.run([&] {
    metrics = trainer_.handle_request(
        request, {&cache, make_network, /*network_stores_examples=*/true}, on_step);
  });
  return metrics;
} catch (const GpuOutOfMemory& error) {
  if (!may_use_cpu()) throw;
  notify_(fmt::format("trial {} trains on the CPU: {}", request.trial, error.what()));
  return std::nullopt;
} catch (const std::exception& error) {
  const bool is_healthy = gpu_->is_healthy();
  if (is_healthy && dynamic_cast<const GpuError*>(&error) == nullptr) throw;
  if (!is_healthy && !may_use_cpu()) {
    std::cerr << split(error.what(), '\n').at(0) << '\n';
    std::_Exit(1);
  }
  disable_gpu(error);
  return std::nullopt;
}

Json TrialExecutor::run_trial(const TrialRequest& request, FeatureCache& cache,
                              const StepCallback& on_step) {
  const StepCallback report_once = report_each_step_once(on_step);
  if (is_gpu_enabled_) {
    if (std::optional<Json> metrics = try_on_gpu(request, cache, report_once)) return *metrics;
  }
  return trainer_.handle_request(request, {&cache, make_fused_network}, report_once);
}

}  // namespace lehr
