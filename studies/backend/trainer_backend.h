// TrainerBackend: trials that run in the built-in trainer (lehr-train or lehr-train-gpu).
#pragma once

#include <utility>

#include "studies/backend/trial_backend.h"

namespace lehr {

/// Supplied by integration/, because studies/ does not link trainers/.
struct TrainerBackendConfig {
  /// Sent to each trainer process once, before its first job.
  Json setup;
  /// The GPU index of each worker; empty for CPU training.
  std::vector<int> worker_gpus;
  /// See TrialBackend::get_refit_cost().
  double refit_cost = 0;
  /// May be empty.
  TrialBackend::CostEstimator estimate_cost;
  /// See TrialBackend::resolve_settings(). May be empty.
  std::function<Json(const Json& definition, const Json& params)> resolve_settings;
};

/// The executable is `Study::program.arguments`.
class TrainerBackend final : public TrialBackend {
 public:
  explicit TrainerBackend(TrainerBackendConfig config = {})
      : TrialBackend(ProgramConfig::Kind::trainer), config_(std::move(config)) {}

  bool is_persistent() const override { return true; }
  ProcessSpec make_process_spec(const Study& study, const Job& job,
                                int worker_index) const override;
  std::optional<std::string> get_setup_message(int worker_index) const override;
  std::optional<int> get_gpu_index(int worker_index) const override;

  double get_test_reserve_seconds(double total_seconds) const override;
  double get_refit_cost() const override { return config_.refit_cost; }
  double compute_loss_penalty(const Study& study, const Outcome& outcome) const override;
  CostEstimator get_cost_estimator() const override { return config_.estimate_cost; }
  std::optional<Json> resolve_settings(const Json& definition, const Json& params) const override;

 private:
  TrainerBackendConfig config_;
};

}  // namespace lehr
