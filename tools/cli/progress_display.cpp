#include "tools/cli/progress_display.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "studies/backend/trial_backend.h"
#include "tools/cli/output.h"

namespace lehr {
namespace {

constexpr std::size_t kMaxWorkerLines = 8;
constexpr std::string_view kRed = "31";
constexpr std::string_view kGreen = "32";

std::string_view get_environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

winsize get_terminal_size() {
  winsize size{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return size.ws_col < 8 ? winsize{.ws_row = 24, .ws_col = 80} : size;
}

std::string truncate_to_terminal(const std::string& line) {
  const int width = get_terminal_size().ws_col - 1;
  // fmt measures the precision in display columns, not in bytes.
  if (fmt::format("{:.{}}", line, width) == line) return line;
  return fmt::format("{:.{}}...", line, width - 3);
}

std::string format_progress_bar(double fraction, int width) {
  const auto filled_width = static_cast<std::size_t>(std::clamp(fraction, 0.0, 1.0) * width);
  return fmt::format("[{:.<{}}]", std::string(filled_width, '#'), width);
}

std::string format_run_label(RunId id) {
  return fmt::format("trial {}{}", id.trial,
                     id.repeat > 0 ? fmt::format(" repeat {}", id.repeat) : "");
}

std::string format_worker_line(const RunnerStatus::WorkerStatus& worker,
                               std::string_view step_name) {
  std::string activity = worker.is_probe ? "probe" : format_run_label(worker.run_id);
  if (worker.is_test) activity = "testing the selected model";
  std::string line = fmt::format("  worker {}: {}", worker.worker_index, activity);
  if (worker.step > 0) line += fmt::format(", {} {}", step_name, worker.step);
  if (worker.step_count > 0) line += fmt::format(" of {}", worker.step_count);
  return line;
}

}  // namespace

ProgressDisplay::ProgressDisplay(const Study& study, StudyReader& reader)
    : study_(&study),
      is_terminal_(isatty(STDERR_FILENO) == 1 && get_environment_variable("TERM") != "dumb"),
      uses_color_(is_terminal_ && get_environment_variable("NO_COLOR").empty()),
      finished_count_(reader.count_finished()),
      initial_seconds_(reader.read_study().elapsed_seconds) {
  for (const Trial& best : reader.read_best_trials(1)) best_value_ = best.run.outcome.value;
  const char* sql = "SELECT trial FROM runs WHERE outcome_code = 'paused'";
  for (const Json& row : reader.run_user_query(sql).rows) paused_trials_.insert(row[0].get<int>());
}

ProgressDisplay::~ProgressDisplay() { draw_status_area({}); }

void ProgressDisplay::on_run_ended(const Run& run, const Json& params) {
  const Outcome& outcome = run.outcome;
  const Objective& objective = study_->get_primary_objective();
  const bool is_trial = run.id.repeat == 0;
  const bool has_failed = outcome.state == RunState::failed;
  std::string_view color = has_failed ? kRed : "";
  const bool is_paused = outcome.code == OutcomeCode::paused;
  std::string line = fmt::format("{} {}", format_run_label(run.id),
                                 is_paused ? "paused" : get_enum_name(outcome.state));
  if (outcome.value) line += fmt::format(": {} {}", objective.metric, format_value(*outcome.value));
  line += fmt::format(" ({})", format_duration(run.duration_seconds));
  if (is_trial && is_finished(outcome.state) && !paused_trials_.contains(run.id.trial))
    ++finished_count_;
  if (is_paused) paused_trials_.insert(run.id.trial);
  if (is_trial && outcome.state == RunState::complete && outcome.value && !outcome.violates_limit &&
      (!best_value_ ||
       to_loss(objective.goal, *outcome.value) < to_loss(objective.goal, *best_value_))) {
    best_value_ = outcome.value;
    line += ", best so far";
    color = kGreen;
  }
  if (!outcome.message.empty()) line += ": " + outcome.message;
  if (is_trial && !params.empty()) line += " | " + format_key_values(params);
  print_log_line(sanitize_text(line), color, !has_failed);
}

void ProgressDisplay::on_note(const std::string& text) {
  print_log_line(sanitize_text(text), "", false);
}

void ProgressDisplay::on_status(const RunnerStatus& status) {
  if (!is_terminal_) return;
  StringList lines{format_progress_line(status.elapsed_seconds)};
  const auto max_count = std::min<std::size_t>(kMaxWorkerLines, get_terminal_size().ws_row / 3);
  const std::size_t busy_count = status.busy_workers.size();
  const std::string& step_name = study_->backend->get_traits().step_name;
  for (std::size_t i = 0; i < std::min(max_count, busy_count); ++i)
    lines.push_back(format_worker_line(status.busy_workers[i], step_name));
  if (busy_count > max_count) lines.push_back(fmt::format("  and {} more", busy_count - max_count));
  if (status.queued_worker_count > 0)
    lines.push_back("  " + format_count(status.queued_worker_count, "worker") + " queued");
  for (std::string& line : lines) line = truncate_to_terminal(line);
  draw_status_area(lines);
}

std::string ProgressDisplay::format_progress_line(double elapsed_seconds) const {
  const std::optional<int> max_trials = study_->budget.max_trials;
  const std::optional<double> max_seconds = study_->budget.max_seconds;
  double fraction = max_seconds ? elapsed_seconds / *max_seconds : 0;
  std::optional<double> remaining_seconds =
      max_seconds ? std::optional(*max_seconds - elapsed_seconds) : std::nullopt;
  if (max_trials) fraction = std::max(fraction, 1.0 * finished_count_ / *max_trials);
  if (max_trials && finished_count_ > initial_finished_count_) {
    const double seconds_per_trial =
        (elapsed_seconds - initial_seconds_) / (finished_count_ - initial_finished_count_);
    remaining_seconds = std::min(seconds_per_trial * (*max_trials - finished_count_),
                                 remaining_seconds.value_or(HUGE_VAL));
  }
  StringList parts{max_trials ? fmt::format("{}/{} trials", finished_count_, *max_trials)
                              : format_count(finished_count_, "trial")};
  if (remaining_seconds > 0)
    parts.push_back(format_duration(std::ceil(remaining_seconds.value_or(0))) + " left");
  if (best_value_) parts.push_back("best " + format_value(*best_value_));
  const int bar_width = std::clamp(get_terminal_size().ws_col - 56, 4, 30);
  return (max_trials || max_seconds ? format_progress_bar(fraction, bar_width) + ' ' : "") +
         join(parts);
}

void ProgressDisplay::print_log_line(const std::string& line, std::string_view color,
                                     bool can_truncate) {
  draw_status_area({});
  std::string text = is_terminal_ && can_truncate ? truncate_to_terminal(line) : line;
  if (uses_color_ && !color.empty()) text = fmt::format("\033[{}m{}\033[0m", color, text);
  std::ignore = std::fputs((text + '\n').c_str(), stderr);
}

void ProgressDisplay::draw_status_area(const StringList& lines) {
  if (lines == status_lines_) return;
  const std::string cursor_up =
      status_lines_.size() > 1 ? fmt::format("\033[{}A", status_lines_.size() - 1) : "";
  std::ignore = std::fputs(("\r" + cursor_up + "\033[J" + join(lines, "\n")).c_str(), stderr);
  status_lines_ = lines;
}

}  // namespace lehr
