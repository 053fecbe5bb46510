#include "tools/report/disclosure.h"

#include <fmt/format.h>

#include "studies/store/run_log.h"

namespace lehr {

DisclosurePolicy::DisclosurePolicy(StudyReader& reader, bool include_logs)
    : redactor_(read_redactor(reader)), include_logs_(include_logs) {
  for (const Objective& objective : reader.read_study().objectives)
    objective_metrics_.push_back(objective.metric);
}

void DisclosurePolicy::filter_outcome(Outcome& outcome) const {
  outcome.message = filter_message(outcome.code, outcome.message);
  outcome.metrics = filter_metrics(outcome.metrics);
}

void DisclosurePolicy::filter_best_record(Json& record) const {
  if (record.is_null()) return;
  const auto filter_run = [&](Json& run) {
    for (const char* key : {"message", "user_attrs", "distributions"}) run.erase(key);
    run["metrics"] = filter_metrics(run["metrics"]);
  };
  filter_run(record);
  for (Json& repeat : record["repeats"]) filter_run(repeat);
  record.erase("model");
}

std::string DisclosurePolicy::filter_change(const std::string& description) const {
  return redact_change(description, redactor_);
}

std::optional<std::string> DisclosurePolicy::read_log_tail(const fs::path& path) const {
  if (!include_logs_) return std::nullopt;
  return sanitize_text(join(read_last_lines(path, redactor_), "\n"), true);
}

std::string DisclosurePolicy::filter_message(OutcomeCode code, const std::string& message) const {
  if (message.empty()) return message;
  if (include_logs_) return redactor_.redact_text(message);
  switch (code) {
    // These messages contain no text of the program.
    case OutcomeCode::limit_violated:
    case OutcomeCode::truncated:
    case OutcomeCode::timeout:
    case OutcomeCode::memory_limit:
    case OutcomeCode::time_budget: return message;
    // These state the exit status, and then quote the program after a colon.
    case OutcomeCode::nonzero_exit:
    case OutcomeCode::signaled:
    case OutcomeCode::killed: return message.substr(0, message.find(": "));
    default: return fmt::format("{} (message omitted)", get_enum_name(code));
  }
}

Json DisclosurePolicy::filter_metrics(const Json& metrics) const {
  Json filtered = Json::object();
  for (const auto& [name, value] : metrics.items()) {
    if (!value.is_number()) continue;
    filtered[contains(objective_metrics_, name) ? name : redactor_.redact_text(name)] = value;
  }
  return filtered;
}

}  // namespace lehr
