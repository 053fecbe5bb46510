// ExternalBackend: an ask-and-tell study, whose trials are run by the caller of lehr::Tuner.
#pragma once

#include "studies/backend/trial_backend.h"

namespace lehr {

class ExternalBackend final : public TrialBackend {
 public:
  ExternalBackend() : TrialBackend(ProgramConfig::Kind::caller) {}

  bool is_persistent() const override { return false; }
  /// Always throws std::logic_error, because lehr starts no process for such a study.
  ProcessSpec make_process_spec(const Study& study, const Job& job,
                                int worker_index) const override;
};

}  // namespace lehr
