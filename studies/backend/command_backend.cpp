#include "studies/backend/command_backend.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "studies/backend/command_line.h"
#include "studies/backend/trial_environment.h"
#include "studies/config/placeholders.h"
#include "studies/process/executor.h"

namespace lehr {

ProcessSpec CommandBackend::make_process_spec(const Study& study, const Job& job,
                                              int worker_index) const {
  const ProgramConfig& program = study.program;
  const Json values = make_placeholder_values(study, job);
  ProcessSpec spec{.arguments = make_command_line(program, values, job.request.params),
                   .working_directory = study.working_directory,
                   .environment = make_worker_environment(study, job, worker_index),
                   .has_stdin = false,
                   .merges_stderr = program.result.has_patterns()};
  spec.environment.insert(spec.environment.end(), {fmt::format("LEHR_TRIAL={}", job.request.trial),
                                                   fmt::format("LEHR_SEED={}", job.request.seed),
                                                   "LEHR_TRIAL_DIR=" + job.run_directory.string(),
                                                   "LEHR_PARAMS=" + dump_json(job.request.params)});
  std::ranges::copy(expand_placeholders(program.environment, values),
                    std::back_inserter(spec.environment));

  fs::create_directories(job.run_directory);
  if (program.uses_placeholder("config")) {
    write_file(job.run_directory / program.config.get_file_name(),
               program.config.format_contents(job.request.params));
  }
  return spec;
}

}  // namespace lehr
