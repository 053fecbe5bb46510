// CommandBackend: runs the study's `command` as a new process for each job.
#pragma once

#include "studies/backend/trial_backend.h"

namespace lehr {

/// Passes the parameters through placeholders, LEHR_* environment variables and a config file.
class CommandBackend final : public TrialBackend {
 public:
  CommandBackend() : TrialBackend(ProgramConfig::Kind::command) {}

  bool is_persistent() const override { return false; }
  /// Creates the job's run directory and, if the command uses `{config}`, the config file.
  ProcessSpec make_process_spec(const Study& study, const Job& job,
                                int worker_index) const override;
};

}  // namespace lehr
