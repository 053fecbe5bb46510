// Pruning options: the `prune` section of a study file.
#pragma once

#include "base/field.h"

namespace lehr {

struct PruningOptions {
  /// Accepts a mapping, a boolean, or an absent field. Throws FieldError.
  static PruningOptions parse(const Field& field);
  /// The inverse of parse().
  Json to_json() const;

  bool is_enabled = true;
  /// `risk`: a trial continues while its probability of becoming the best trial exceeds this value.
  double risk = 0.05;
  int warmup_step_count = 2;   ///< `warmup_steps`: every trial runs at least this many steps.
  int warmup_trial_count = 2;  ///< `warmup_trials`: this many trials run without interruption.
  int max_paused_count = 8;    ///< `max_paused`: 0 disables pausing.
};

}  // namespace lehr
