#include "studies/backend/output_parser.h"

#include <fmt/format.h>

#include <boost/regex.hpp>
#include <chrono>

#include "studies/backend/outcome.h"
#include "studies/backend/trial_environment.h"
#include "studies/config/metric_text.h"

namespace lehr {
namespace {

// The resolution of the coarsest file timestamps, those of FAT.
constexpr std::chrono::seconds kTimestampResolution(2);

/// Returns fs::file_time_type::min() if the file does not exist.
fs::file_time_type get_write_time(const fs::path& path) {
  std::error_code ignored;
  return fs::last_write_time(path, ignored);
}

/// Moves the write time of an existing file back, so that even an immediate rewrite changes it.
/// Returns the resulting time.
fs::file_time_type backdate_file(const fs::path& path) {
  const fs::file_time_type write_time = get_write_time(path);
  if (write_time == fs::file_time_type::min()) return write_time;
  std::error_code ignored;
  fs::last_write_time(path, write_time - kTimestampResolution, ignored);
  return get_write_time(path);
}

/// A tqdm bar does not end its row, so a line that is printed meanwhile is appended to it. That
/// line is also matched by itself, where `^` can match, and takes precedence.
Json find_row_metrics(const MetricPatterns& patterns, std::string_view row) {
  static const boost::regex bar_statistics(R"(\[[\d:]++[<,][^\]]{0,60}(?:/s|s/\w)[^\]]*+\])");
  Json metrics = patterns.find_metrics(row);
  boost::cmatch bar;
  if (!patterns.empty() && row.find(']') != std::string_view::npos &&
      boost::regex_search(row.begin(), row.end(), bar, bar_statistics))
    metrics.update(patterns.find_metrics({bar[0].second, row.end()}));
  return metrics;
}

}  // namespace

void OutputParser::DisplayedResult::add_row(const ResultConfig& config, std::string_view row) {
  row = trim(row);
  if (row.empty()) return;
  if (config.has_patterns()) {
    step_metrics.update(find_row_metrics(config.step_patterns, row));
    final_metrics.update(find_row_metrics(config.final_patterns, row));
  } else {
    last_row = row;
  }
}

OutputParser::OutputParser(const Study& study, const Job& job)
    : study_(&study), result_path_(get_result_path(study, job)) {
  if (result_path_) initial_write_time_ = backdate_file(*result_path_);
  const ProgramConfig& program = study.program;
  if (program.kind == ProgramConfig::Kind::command &&
      (program.result.has_patterns() || !result_path_))
    screen_.emplace();
}

std::optional<WorkerMessage> OutputParser::parse_line(std::string_view line) {
  if (!screen_) return std::nullopt;
  const ResultConfig& config = study_->program.result;
  const std::optional<std::string> row = screen_->write_line(
      line, [&](std::string_view scrolled_row) { scrolled_result_.add_row(config, scrolled_row); });
  if (!row || trim(*row).empty()) return std::nullopt;
  has_output_after_message_ = true;
  WorkerMessage step{.step = last_step_ + 1,
                     .metrics = find_row_metrics(config.step_patterns, *row)};
  if (step.metrics.empty()) return std::nullopt;
  // Text that is not a number is ignored, unless it is the last match.
  for (Json& value : step.metrics) {
    if (value.is_string()) value = nullptr;
  }
  return step;
}

void OutputParser::add_message(const WorkerMessage& message) {
  has_messages_ = true;
  if (message.kind != WorkerMessage::Kind::update) has_output_after_message_ = false;
  metrics_.update(message.metrics);
  if (message.kind == WorkerMessage::Kind::step) {
    last_step_ = message.step;
  } else if (message.kind == WorkerMessage::Kind::done ||
             message.kind == WorkerMessage::Kind::error) {
    final_message_ = message;
  }
}

Json OutputParser::merge_last_row(const std::string& last_row) const {
  Json metrics = metrics_;
  if (final_message_ || !has_output_after_message_ || last_row.empty()) return metrics;
  if (const std::optional<double> number = parse_metric(last_row)) {
    metrics[study_->get_primary_objective().metric] = to_metric_value(*number);
  } else if (metrics.empty()) {
    throw InputError(fmt::format(
        "the program reported no result, because the last line of stdout is not a number: "
        "'{:.200}'",
        last_row));
  }
  return metrics;
}

Json OutputParser::merge_pattern_metrics(const DisplayedResult& displayed) const {
  const ResultConfig& config = study_->program.result;
  if (!config.final_patterns.empty() && displayed.final_metrics.empty())
    throw InputError("no line of the command's output matches `result.pattern`");
  Json metrics = metrics_;
  metrics.update(displayed.step_metrics);
  if (final_message_) metrics.update(final_message_->metrics);
  metrics.update(displayed.final_metrics);
  // make_outcome() quotes the text of a required metric. Other text is not stored.
  for (const Json* matches : {&displayed.step_metrics, &displayed.final_metrics}) {
    for (const auto& [name, value] : matches->items()) {
      if (metrics[name].is_string() && !is_required_metric(*study_, name, metrics))
        metrics[name] = nullptr;
    }
  }
  return metrics;
}

Json OutputParser::collect_final_metrics() const {
  const ResultConfig& config = study_->program.result;
  DisplayedResult displayed = scrolled_result_;
  if (screen_) screen_->visit_rows([&](std::string_view row) { displayed.add_row(config, row); });
  Json metrics =
      config.has_patterns() ? merge_pattern_metrics(displayed) : merge_last_row(displayed.last_row);
  if (result_path_) {
    // An unchanged file is the result of an earlier run.
    const fs::file_time_type write_time = get_write_time(*result_path_);
    if (write_time == initial_write_time_ || write_time == fs::file_time_type::min())
      throw InputError("the command did not write `result.file` " + config.file);
    metrics.update(read_metrics_file(*result_path_, *study_));
  }
  // Otherwise the match of another pattern would be the only metric, and taken for the objective.
  const std::string& objective_metric = study_->get_primary_objective().metric;
  if (metrics.size() == 1 && !metrics.contains(objective_metric) &&
      objective_metric == Objective::kDefaultMetric &&
      (contains(config.step_patterns.get_metric_names(), objective_metric) ||
       contains(config.final_patterns.get_metric_names(), objective_metric))) {
    throw InputError(fmt::format("no line of the command's output matches the pattern of '{}'",
                                 objective_metric));
  }
  return metrics;
}

}  // namespace lehr
