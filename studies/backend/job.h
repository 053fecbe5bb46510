// Job: the unit of work given to a worker. It is a trial, a confirmation repeat or the final test.
#pragma once

#include "studies/protocol/protocol.h"
#include "studies/store/records.h"

namespace lehr {

/// The history of a job's earlier attempts under this runner. It is not stored.
struct RetryState {
  int failure_count = 0;
  int interruption_count = 0;
  /// Set after a process that the job shared with other jobs died.
  bool needs_own_process = false;
};

/// The parameters that the current attempt of a job has requested, in the order of its requests.
struct SuggestedParams {
  Json values = Json::object();
  Json distributions = Json::object();
};

struct Job {
  TrialRequest request;
  fs::path study_directory;  ///< Absolute.
  fs::path run_directory;    ///< Absolute; holds the log and the weights.
  RetryState retry_state;
  std::optional<SuggestedParams> suggested;  ///< Set in a dynamic study.

  const Json& get_params() const { return suggested ? suggested->values : request.params; }
  RunId get_run_id() const { return {request.trial, request.repeat}; }
  bool is_trial() const { return request.repeat == 0 && !request.is_test; }
};

/// Distinguishes the ends of a job that need handling beyond its Outcome.
enum class JobEndCause : std::uint8_t {
  normal,              ///< The outcome, successful or not, is attributable to this job.
  fatal,               ///< The program reported that no job can succeed.
  shared_worker_died,  ///< A process that was running several jobs died.
  worker_exited,  ///< The worker exited cleanly after its previous job, without starting this one.
};

/// Returns the job that executes `params` as run `id`. Its seed has 31 bits, which every library
/// accepts. The seed of a repeat depends only on the repeat number, so that candidates are compared
/// on common random numbers.
Job make_job(const Study& study, const fs::path& study_directory, RunId id, const Json& params);

/// Whether `result.file` expands to the same path for both jobs, so that they must not overlap.
bool share_result_file(const Study& study, const Job& first, const Job& second);

}  // namespace lehr
