#include "studies/backend/worker_backend.h"

#include <algorithm>
#include <iterator>

#include "studies/backend/trial_environment.h"
#include "studies/process/executor.h"

namespace lehr {

ProcessSpec WorkerBackend::make_process_spec(const Study& study, const Job& job,
                                             int worker_index) const {
  ProcessSpec spec{.arguments = study.program.arguments,
                   .working_directory = study.working_directory,
                   .environment = make_worker_environment(study, job, worker_index)};
  std::ranges::copy(study.program.environment, std::back_inserter(spec.environment));
  return spec;
}

}  // namespace lehr
