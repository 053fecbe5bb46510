#include "studies/runner/commit_batcher.h"

namespace lehr {
namespace {

constexpr double kMinRunSecondsPerCommit = 0.02;

}  // namespace

void CommitBatcher::add_run(const Run& run, const Json& params, bool should_notify) {
  if (should_notify) unreported_runs_.emplace_back(run, params);
  uncommitted_run_seconds_ += run.duration_seconds;
}

bool CommitBatcher::is_commit_due(bool is_urgent) const {
  return !is_blocked_ && (uncommitted_run_seconds_ >= kMinRunSecondsPerCommit ||
                          (is_urgent && has_unreported_runs()));
}

bool CommitBatcher::try_commit(double elapsed_seconds) {
  is_blocked_ = !store_->try_commit(elapsed_seconds);
  if (is_blocked_) return false;
  uncommitted_run_seconds_ = 0;
  std::vector<RunId> finished_runs;
  for (const auto& [run, params] : std::exchange(unreported_runs_, {})) {
    observer_->on_run_ended(run, params);
    // A paused run may already be running again.
    if (is_finished(run.outcome.state) && run.outcome.code != OutcomeCode::paused)
      finished_runs.push_back(run.id);
  }
  if (!finished_runs.empty()) model_retention_.delete_unused_files(finished_runs);
  return true;
}

}  // namespace lehr
