// DisclosurePolicy: decides which of a program's text a report contains.
#pragma once

#include "studies/store/environment_history.h"

namespace lehr {

/// A report contains no `env` value. Unless `include_logs`, it contains no text of the program
/// except the names of its numeric metrics.
class DisclosurePolicy {
 public:
  DisclosurePolicy(StudyReader& reader, bool include_logs);

  /// Filters the message and the metrics of `outcome`.
  void filter_outcome(Outcome& outcome) const;
  /// Filters a result of make_best_record(), and removes its local path of the model.
  void filter_best_record(Json& record) const;
  /// See redact_change().
  std::string filter_change(const std::string& description) const;
  /// Returns the last lines of the log, or std::nullopt if logs are omitted.
  std::optional<std::string> read_log_tail(const fs::path& path) const;

 private:
  std::string filter_message(OutcomeCode code, const std::string& message) const;
  Json filter_metrics(const Json& metrics) const;

  Redactor redactor_;
  bool include_logs_;
  StringList objective_metrics_;
};

}  // namespace lehr
