// CommitBatcher: group commit. Lets runs that are shorter than a disk sync share one transaction,
// and defers everything that must not happen before a run is durable.
#pragma once

#include <utility>
#include <vector>

#include "studies/runner/runner.h"
#include "studies/scheduler/model_retention.h"

namespace lehr {

class CommitBatcher {
 public:
  /// `store` and `observer` must outlive this object.
  CommitBatcher(const Study& study, StudyStore& store, RunnerObserver& observer)
      : store_(&store), observer_(&observer), model_retention_(study, store) {}

  /// Registers an ended run that has been written to the store's open transaction. With
  /// `should_notify`, which a finished run requires, the next commit reports it to the observer.
  void add_run(const Run& run, const Json& params, bool should_notify);

  /// Whether the uncommitted runs took long enough to justify an immediate commit or, with
  /// `is_urgent`, whether any run is unreported. False while the last commit attempt was blocked;
  /// the caller's periodic commit then retries.
  bool is_commit_due(bool is_urgent = false) const;

  bool has_unreported_runs() const { return !unreported_runs_.empty(); }

  /// Commits, notifies the observer and deletes unused model files. `elapsed_seconds` is the
  /// study's running time. Returns false if a reader blocks the commit; the runs then stay queued.
  bool try_commit(double elapsed_seconds);

 private:
  StudyStore* store_;
  RunnerObserver* observer_;
  ModelRetention model_retention_;
  std::vector<std::pair<Run, Json>> unreported_runs_;  // With their parameters.
  double uncommitted_run_seconds_ = 0;
  bool is_blocked_ = false;
};

}  // namespace lehr
