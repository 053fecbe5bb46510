// OutputParser: collects one job's steps and metrics from its program's output, whether they come
// as protocol messages, matches of the `result` patterns, a final number or a result file.
#pragma once

#include "base/terminal_screen.h"
#include "studies/backend/job.h"

namespace lehr {

class OutputParser {
 public:
  /// Must be constructed before the program starts, so that it can detect a stale result file.
  /// `study` must outlive the parser.
  OutputParser(const Study& study, const Job& job);

  /// Parses a line of stdout that is not a protocol message; with `result` patterns, stdout
  /// includes stderr. Returns a step if the displayed line matches `result.steps`; the caller
  /// passes it on to add_message(). Throws InputError.
  std::optional<WorkerMessage> parse_line(std::string_view line);
  void add_message(const WorkerMessage& message);

  bool has_messages() const { return has_messages_; }
  std::int64_t get_last_step() const { return last_step_; }
  /// Returns the last value of each metric among the steps and the final message.
  const Json& get_metrics() const { return metrics_; }
  /// Returns the `done` or `error` message, if one has arrived.
  const std::optional<WorkerMessage>& get_final_message() const { return final_message_; }

  /// Merges the metrics from all sources, for a command that exited successfully. Throws InputError
  /// if a required pattern never matched, if the only result is a last line that is not a number,
  /// or if `result.file` is missing, stale or malformed.
  Json collect_final_metrics() const;

 private:
  /// What a sequence of screen rows displays.
  struct DisplayedResult {
    Json step_metrics = Json::object();   // The last matches of `result.steps`.
    Json final_metrics = Json::object();  // The last matches of `result.pattern`.
    std::string last_row;                 // The last row that is not blank; only without patterns.

    void add_row(const ResultConfig& config, std::string_view row);
  };

  Json merge_last_row(const std::string& last_row) const;
  Json merge_pattern_metrics(const DisplayedResult& displayed) const;

  const Study* study_;
  std::optional<fs::path> result_path_;
  fs::file_time_type initial_write_time_;  // Of `result_path_`.
  bool has_messages_ = false;
  bool has_output_after_message_ = false;
  std::int64_t last_step_ = 0;
  Json metrics_ = Json::object();
  std::optional<WorkerMessage> final_message_;
  std::optional<TerminalScreen> screen_;  // Only if the result is read from ordinary output.
  DisplayedResult scrolled_result_;       // Of the rows that have left `screen_`.
};

}  // namespace lehr
