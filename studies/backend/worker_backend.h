// WorkerBackend: runs the study's `worker` as a persistent process that serves many jobs.
#pragma once

#include "studies/backend/trial_backend.h"

namespace lehr {

/// Jobs are sent over stdin in the worker protocol (studies/protocol/protocol.h).
class WorkerBackend final : public TrialBackend {
 public:
  WorkerBackend() : TrialBackend(ProgramConfig::Kind::worker) {}

  bool is_persistent() const override { return true; }
  ProcessSpec make_process_spec(const Study& study, const Job& job,
                                int worker_index) const override;
};

}  // namespace lehr
