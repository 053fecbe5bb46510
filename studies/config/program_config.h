// The study file's settings for the program that runs a trial: its command line and environment,
// how its result is read, and its resource limits.
#pragma once

#include <optional>

#include "base/enum_names.h"
#include "studies/config/argument_syntax.h"
#include "studies/config/config_file.h"
#include "studies/config/launcher_config.h"
#include "studies/config/metric_patterns.h"

namespace lehr {

/// The `per_trial` section.
struct TrialLimits {
  std::optional<double> timeout_seconds;
  std::optional<double> max_memory_bytes;
  std::optional<int> thread_count;
  std::optional<int> gpu_count;
  int max_retries = 0;        ///< How many times a failed run is restarted.
  int max_interruptions = 3;  ///< How many times a run is restarted after its process was lost.
};

/// The `result` section. If nothing is configured, a command's result is its last line of output.
struct ResultConfig {
  MetricPatterns final_patterns;  ///< `result.pattern`
  MetricPatterns step_patterns;   ///< `result.steps`
  std::string file;               ///< The path of a JSON file; may contain placeholders.

  bool has_patterns() const { return !final_patterns.empty() || !step_patterns.empty(); }
  bool is_configured() const { return has_patterns() || !file.empty(); }
};

struct ProgramConfig {
  /// Selects the TrialBackend. Each enumerator name is the study file key that selects it. `caller`
  /// is an ask-and-tell study, which starts no process.
  enum class Kind : std::uint8_t { trainer, command, worker, caller };
  BOOST_DESCRIBE_NESTED_ENUM(Kind, trainer, command, worker, caller)

  Kind kind = Kind::command;
  StringList arguments;    ///< The executable and its arguments; may contain placeholders.
  StringList environment;  ///< `NAME=value` entries; may contain placeholders.
  ConfigFile config;
  ResultConfig result;
  LauncherConfig launcher;
  TrialLimits per_trial;
  ArgumentSyntax argument_syntax;  ///< Not set by parse(); see detect_argument_syntax().

  /// Returns the top-level keys of a study file that parse() reads.
  static StringList get_keys();
  /// `root` is a whole study definition. Throws FieldError unless it has exactly one kind's key.
  static Kind parse_kind(const Field& root);
  /// `root` is a whole study definition. Throws FieldError.
  static ProgramConfig parse(const Field& root, const fs::path& working_directory);

  /// Whether `arguments` or `environment` contains a placeholder for `name`.
  bool uses_placeholder(const std::string& name) const;
};

}  // namespace lehr
