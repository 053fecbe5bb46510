#include "studies/backend/trial_backend.h"

#include <stdexcept>

#include "studies/backend/command_backend.h"
#include "studies/backend/external_backend.h"
#include "studies/backend/trainer_backend.h"
#include "studies/backend/worker_backend.h"

namespace lehr {

const BackendTraits& get_backend_traits(ProgramConfig::Kind kind) {
  static const BackendTraits trainer_traits{
      .default_metric = "accuracy",
      .has_builtin_metrics = true,
      .maximized_metrics = {"accuracy", "macro_f1", "robustness"},
      .tie_breakers = {{"robustness", Goal::maximize}, {"parameters"}, {"loss"}},
      .confirm_by_default = true,
      .produces_model = true,
      .data_change_policy = DataChangePolicy::incompatible,
      .step_name = "epoch"};
  static const BackendTraits user_program_traits{.tie_breakers = {{"loss"}}};
  return kind == ProgramConfig::Kind::trainer ? trainer_traits : user_program_traits;
}

std::shared_ptr<const TrialBackend> make_backend(ProgramConfig::Kind kind) {
  switch (kind) {
    case ProgramConfig::Kind::trainer: return std::make_shared<TrainerBackend>();
    case ProgramConfig::Kind::command: return std::make_shared<CommandBackend>();
    case ProgramConfig::Kind::worker: return std::make_shared<WorkerBackend>();
    case ProgramConfig::Kind::caller: return std::make_shared<ExternalBackend>();
  }
  throw std::logic_error("make_backend: invalid ProgramConfig::Kind");
}

}  // namespace lehr
