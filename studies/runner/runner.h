// The runner: the event loop that executes a study's jobs in worker processes.
#pragma once

#include <vector>

#include "studies/backend/job.h"
#include "studies/store/study_store.h"

namespace lehr {

/// A snapshot of the runner for progress displays.
struct RunnerStatus {
  struct WorkerStatus {
    int worker_index = 0;
    RunId run_id;
    bool is_test = false;
    bool is_probe = false;  ///< See ProbeSeries.
    std::int64_t step = 0;
    std::int64_t step_count = 0;  ///< The planned total; 0 if unknown.
  };

  double elapsed_seconds = 0;  ///< The study's running time, including earlier runners.
  std::vector<WorkerStatus> busy_workers;
  int queued_worker_count = 0;  ///< Workers that are waiting for their launcher.
};

/// Receives progress events, on the thread that called run_study().
class RunnerObserver {
 public:
  RunnerObserver() = default;
  RunnerObserver(const RunnerObserver&) = delete;
  RunnerObserver& operator=(const RunnerObserver&) = delete;
  virtual ~RunnerObserver() = default;

  /// Called for each ended trial or repeat, after it has been committed.
  virtual void on_run_ended(const Run& run, const Json& params) = 0;
  /// Called with an informational message for the user.
  virtual void on_note(const std::string& text) = 0;
  /// Called about 20 times per second.
  virtual void on_status(const RunnerStatus& status) = 0;
};

/// Runs the search, the confirmation repeats and the test, resuming from the contents of `store`.
/// A caller can stop it early; see CallerConnection.
/// Returns false if SIGINT, SIGTERM or SIGHUP interrupted the study. Throws if the store cannot be
/// written or runs fail whatever their parameters are. In every case no child process remains and
/// the study can be resumed.
bool run_study(const Study& study, StudyStore& store, RunnerObserver& observer);

}  // namespace lehr
