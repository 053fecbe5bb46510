#include "studies/backend/trainer_backend.h"

#include <algorithm>

#include "studies/process/executor.h"
#include "studies/store/records.h"

namespace lehr {
namespace {

// The part of `budget.time` that is reserved for the test and its baseline.
constexpr double kTestReserveFraction = 0.03;
constexpr double kMaxTestReserveSeconds = 30;
// Smaller than the change in accuracy from one misclassified window, so it only breaks ties.
constexpr double kRobustnessPenaltyWeight = 1e-5;

}  // namespace

ProcessSpec TrainerBackend::make_process_spec(const Study& study, const Job& /*job*/,
                                              int /*worker_index*/) const {
  return {.arguments = study.program.arguments, .working_directory = study.working_directory};
}

std::optional<std::string> TrainerBackend::get_setup_message(int worker_index) const {
  Json message{{"setup", config_.setup}};
  if (const std::optional<int> gpu_index = get_gpu_index(worker_index)) message["gpu"] = *gpu_index;
  return dump_json(message) + '\n';
}

std::optional<int> TrainerBackend::get_gpu_index(int worker_index) const {
  if (config_.worker_gpus.empty()) return std::nullopt;
  return config_.worker_gpus.at(worker_index);
}

double TrainerBackend::get_test_reserve_seconds(double total_seconds) const {
  return std::min(kMaxTestReserveSeconds, total_seconds * kTestReserveFraction);
}

/// When many trials have the same score, the penalty directs the annealer to the more robust ones.
double TrainerBackend::compute_loss_penalty(const Study& study, const Outcome& outcome) const {
  if (study.optimizer.kind != OptimizerOptions::Kind::anneal ||
      !contains({"accuracy", "macro_f1"}, study.get_primary_objective().metric))
    return 0;
  return kRobustnessPenaltyWeight * (1 - find_metric(outcome.metrics, "robustness").value_or(1));
}

std::optional<Json> TrainerBackend::resolve_settings(const Json& definition,
                                                     const Json& params) const {
  if (!config_.resolve_settings) return std::nullopt;
  return std::make_optional(config_.resolve_settings(definition, params));
}

}  // namespace lehr
