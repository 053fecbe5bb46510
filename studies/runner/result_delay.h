// ResultDelay: how long a result waits for a signal that may have cut its run short.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <utility>

#include "studies/store/records.h"

namespace lehr {

/// When a whole job is signaled, a trial can handle the signal and exit normally before the runner
/// receives its own. The runner therefore waits before it accepts a result. Every run waits for 1%
/// of its duration. A run that is unlike the accepted ones waits longer, which happens a number of
/// times that is logarithmic in the number of runs. No delay exceeds kMaxSeconds.
class ResultDelay {
 public:
  static constexpr double kMaxSeconds = 1;

  /// Records that the program handles SIGTERM or SIGHUP, or that this cannot be determined.
  void set_may_handle_signals() { may_handle_signals_ = true; }
  bool may_handle_signals() const { return may_handle_signals_; }

  /// `step` is the last step of `run`, and `total_steps` the planned number; 0 if unknown.
  double compute_seconds(const Run& run, std::int64_t step, std::int64_t total_steps) const;
  /// Call when a run's delay has passed without a signal.
  void add_accepted_run(const Run& run, std::int64_t step);

 private:
  bool may_handle_signals_ = false;
  std::optional<std::int64_t> min_complete_step_;
  std::set<std::pair<RunState, int>> duration_buckets_;
};

}  // namespace lehr
