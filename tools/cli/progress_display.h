// The progress output of a running study, on stderr.
#pragma once

#include <set>

#include "studies/runner/runner.h"

namespace lehr {

/// Prints one line for each run that ends. On a terminal, it also redraws a status area below those
/// lines, with a progress bar and one line for each busy worker.
class ProgressDisplay final : public RunnerObserver {
 public:
  /// Reads the initial trial count, time and best value from `reader`. `study` must outlive the
  /// display.
  ProgressDisplay(const Study& study, StudyReader& reader);
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay() override;

  void on_run_ended(const Run& run, const Json& params) override;
  void on_note(const std::string& text) override;
  void on_status(const RunnerStatus& status) override;

 private:
  std::string format_progress_line(double elapsed_seconds) const;
  /// `color` is an ANSI SGR code, or empty.
  void print_log_line(const std::string& line, std::string_view color, bool can_truncate);
  void draw_status_area(const StringList& lines);

  const Study* study_;
  bool is_terminal_;
  bool uses_color_;
  int finished_count_;
  int initial_finished_count_ = finished_count_;
  std::set<int> paused_trials_;  // Already in `finished_count_`.
  double initial_seconds_;
  std::optional<double> best_value_;
  StringList status_lines_;
};

}  // namespace lehr
