// Training checkpoints. An interrupted training resumes from the end of a saved epoch, with the
// same result as an uninterrupted one.
#pragma once

#include <chrono>

#include "trainers/training_run.h"

namespace lehr {

class Checkpoint {
 public:
  /// `identity` must contain every input that affects the training's result. A checkpoint is
  /// written at most once per `interval_seconds`, and never if `run_directory` is empty.
  Checkpoint(fs::path run_directory, Json identity, double interval_seconds);

  /// Restores newly constructed `runs` to the saved epoch, and returns the saved history, which has
  /// one entry per epoch. Returns an empty array and leaves `runs` unchanged if the checkpoint is
  /// missing or corrupt, or has a different identity, lehr version or solver state layout (which
  /// depends on the processor).
  Json restore(std::span<TrainingRun> runs) const;
  /// Saves `runs` and `history` if the interval has elapsed since construction or the last save.
  void save_if_due(std::span<const TrainingRun> runs, const Json& history);
  /// Saves `runs` and `history` for a pause, and deletes the periodic checkpoint.
  void save_paused(std::span<const TrainingRun> runs, const Json& history) const;

 private:
  using Clock = std::chrono::steady_clock;

  void write_file(const fs::path& path, std::span<const TrainingRun> runs,
                  const Json& history) const;

  fs::path run_directory_;
  Json identity_;
  std::chrono::duration<double> interval_;
  Clock::time_point last_save_time_ = Clock::now();
};

}  // namespace lehr
