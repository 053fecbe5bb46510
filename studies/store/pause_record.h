// PauseRecord: a row of the `pauses` table. A trial is paused at most once.
#pragma once

#include <cstdint>
#include <optional>

namespace lehr {

/// The state of the search when a paused trial was resumed.
struct Resumption {
  int index = 0;               ///< Counts the study's resumptions from 0.
  int proposal_count = 0;      ///< The number of trials that had been proposed.
  int known_curve_count = 0;   ///< Replaces Trial::known_curve_count.
  double prune_threshold = 0;  ///< Replaces Trial::prune_threshold.
};

struct PauseRecord {
  int trial = 0;
  std::int64_t step = 0;           ///< The last step before the pause.
  std::optional<double> progress;  ///< The completed fraction, if the trial reports its total.
  double forecast = 0;             ///< The predicted final value at that step.
  double duration_seconds = 0;     ///< The running time before the pause.
  std::optional<Resumption> resumption;
};

}  // namespace lehr
