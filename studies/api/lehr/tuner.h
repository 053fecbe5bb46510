// Public API: the ask-and-tell interface, for a program that evaluates the trials itself.
#pragma once

#include <filesystem>
#include <optional>

#include "lehr/search_space.h"

namespace lehr {

struct Suggestion {
  int number = 0;         ///< The trial number, counting from 0.
  std::int64_t seed = 0;  ///< A 31-bit seed for the trial's random number generators.
  Json params;            ///< With `space: dynamic`, call Tuner::suggest() instead.
  int repeat = 0;         ///< 0 for the trial itself; the repeats of `confirm` count from 1.
  /// A directory for the files of this run, which the caller creates if it needs it. Empty for a
  /// study in memory.
  std::filesystem::path directory;
  bool is_dynamic = false;  ///< Whether the study has `space: dynamic`.
};

/// A trial is open from ask() until it is told, failed or pruned. Any number of trials may be open
/// at once. Not thread-safe.
///
/// Every method throws std::runtime_error on invalid input, which leaves the study unchanged, and
/// on an I/O error, after which the tuner must be reopened.
class __attribute__((visibility("default"))) Tuner {
 public:
  /// `yaml` is a study file without `trainer`, `command` or `worker`. There is no default budget.
  /// The study is stored in `dir`, which is created if needed, or in memory if `dir` is empty. An
  /// existing study is resumed under the rules of `lehr run`; no other process may be writing it.
  explicit Tuner(const std::string& yaml, const std::filesystem::path& dir = {});
  Tuner(Tuner&& other) noexcept;
  Tuner& operator=(Tuner&& other) noexcept;
  /// Open trials become interrupted, and are the first that a later tuner's ask() returns.
  ~Tuner();

  /// Returns std::nullopt if the study has ended, or if the next trial depends on the result of an
  /// open one. With `confirm`, the best trials are returned again at the end, with their original
  /// numbers and new seeds.
  std::optional<Suggestion> ask();

  /// Returns the value of a parameter of an open trial. `distribution` is a scalar parameter
  /// definition, such as `{"type": "int", "low": 1, "high": 8}`. A second call with the same `name`
  /// returns the first value. In a declared space, it returns the value in Suggestion::params.
  Json suggest(int trial, const std::string& name, const Json& distribution);

  /// Stores any JSON value with an open trial.
  void set_user_attr(int trial, const std::string& key, const Json& value);
  /// Sets the metric `constraint:KEY` of an open trial, which is feasible only if `value` <= 0.
  void set_constraint(int trial, const std::string& key, double value);

  /// Reports an intermediate result of an open trial, such as an epoch. `metrics` is an object, the
  /// objective's value, or an array with one value per objective. `steps` is the planned number of
  /// steps, or 0 if unknown. Returns false if the trial was pruned; it has then ended and must not
  /// be passed to tell().
  bool report(int trial, const Json& metrics, std::int64_t step, std::int64_t steps = 0);

  /// Like report(), but the trial stays open: if the result is false, the caller may call prune().
  bool report_without_pruning(int trial, const Json& metrics, std::int64_t step,
                              std::int64_t steps = 0);

  /// Ends an open trial and syncs it to disk. `metrics` has the same form as in report(), and is
  /// merged into that of the last step. The trial fails if an objective is missing or not finite.
  void tell(int trial, const Json& metrics);
  /// Ends an open trial as failed, with `why` as its message. The search avoids failed points.
  void fail(int trial, const std::string& why);

  /// Ends an open trial as pruned.
  void prune(int trial);

  /// Adds a finished trial that ran elsewhere, and returns its number. It counts against the
  /// budget. `record` has `params`, `metrics` and, with `space: dynamic`, `distributions`. Its
  /// optional keys are `state` (`complete`, `pruned` or `failed`), `steps` (objects with `step` and
  /// `metrics`), `user_attrs`, `seconds`, `start_time` (a Unix time in seconds) and `message`.
  int add_trial(const Json& record);
  /// Ends the search: ask() proposes no further trial until the study is reopened.
  void stop_search();

  /// Returns the record that `lehr best --format json` prints, or null if no trial has completed.
  Json best();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace lehr
