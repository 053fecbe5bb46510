// The worker protocol: the JSON lines that the runner and a worker exchange. docs/programs.md is
// the specification.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"

namespace lehr {

/// An output line of this length or more is delivered in pieces, and is not a valid message.
inline constexpr std::size_t kMaxMessageBytes = 1 << 20;

/// A metric whose name starts with this prefix must be at most 0, as if `limits` said so.
inline constexpr std::string_view kConstraintPrefix = "constraint:";

/// The runner's request to evaluate one parameter set, or to test a model.
struct TrialRequest {
  int trial = 0;
  int repeat = 0;  ///< 0 for the trial itself; confirmation repeats count from 1.
  std::int64_t seed = 0;
  Json params = Json::object();
  /// The run's own directory, which may not exist yet. A test writes its TestFiles there.
  std::string trial_directory;
  std::string model_file;  ///< For the trainer: the weights to save, or the weights to test.
  bool is_test = false;
  bool is_dynamic = false;       ///< The worker obtains its parameters with `suggest` messages.
  std::int64_t resume_step = 0;  ///< If > 0, the trial was paused after this step.

  /// The result ends with a newline.
  std::string to_line() const;
  /// Throws Json::exception if a required key is missing or has the wrong type.
  static TrialRequest from_json(const Json& message);
};

/// The outputs of the trainer's test that are too large for a message.
struct TestFiles {
  std::filesystem::path model;
  std::filesystem::path evaluation;

  explicit TestFiles(const std::filesystem::path& directory)
      : model(directory / "model.safetensors"), evaluation(directory / "diagnosis.json") {}
};

/// Returns the checkpoint from which the trainer resumes an interrupted run.
inline std::filesystem::path get_checkpoint_path(const std::filesystem::path& run_directory) {
  return run_directory / "checkpoint.safetensors";
}

/// Returns the file or directory that a program writes when it is paused. lehr deletes it.
inline std::filesystem::path get_pause_path(const std::filesystem::path& run_directory) {
  return run_directory / "pause_checkpoint";
}

/// Parses JSON that a program wrote. NaN and infinity, as Python and printf format them, become
/// null. Throws InputError if `text` is malformed or exceeds the limits on nesting and keys.
Json parse_message(std::string_view text);

/// Replaces a one-element array, nested to any depth, by its element. If `metrics` is an object,
/// this applies to each of its values.
Json unwrap_metrics(Json metrics);

/// The runner's reply to a step message.
enum class StepAction : std::uint8_t {
  proceed,
  stop,
  stop_and_keep,  ///< Stop, but save the weights as if training had completed.
  pause,          ///< Save a checkpoint and stop. Only in reply to a step with `has_checkpoint`.
};

/// The result ends with a newline.
std::string to_line(StepAction action);
StepAction parse_step_action(const Json& message);

/// The content of a `lehr:` line in a program's output.
struct WorkerMessage {
  /// An `update` has `user_attrs`, `constraints` or `stop_study`, and receives no reply.
  enum class Kind : std::uint8_t { step, done, error, suggest, update };

  Kind kind = Kind::step;
  std::int64_t step = 0;
  std::int64_t total_steps = 0;  ///< The planned number of steps, or 0 if unknown.
  /// An object, or an array with one item per objective; see normalize_metrics().
  Json metrics = Json::object();
  std::string error;
  bool is_pruned = false;  ///< With `done`: the program pruned the trial itself.
  bool is_fatal = false;   ///< With `error`: no trial can succeed, so the study must abort.
  /// With `error`: the computation produced NaN or infinity. Sent as `"code": "non_finite"`.
  bool is_non_finite = false;
  bool has_checkpoint = false;  ///< With `step`: the trial can be paused here.
  /// With `step`: the reply `stop` is advice, and the trial is pruned only by `is_pruned`.
  bool is_advisory = false;
  Json distributions;              ///< With `suggest`: an object of parameter definitions by name.
  Json user_attrs;                 ///< With `update`: an object, or null.
  bool should_stop_study = false;  ///< With `update`.

  /// Serializes a `step`, `done` or `error`. The result starts with `lehr:` and ends with a
  /// newline.
  std::string to_line() const;

  /// Returns std::nullopt for ordinary output, and for a `lehr:` object without a known key. Throws
  /// InputError if the message is malformed. Terminal escape sequences are ignored.
  static std::optional<WorkerMessage> from_line(std::string_view line);
};

}  // namespace lehr
