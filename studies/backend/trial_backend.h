// TrialBackend: everything that differs between the kinds of trial (built-in trainer, one command
// per trial, persistent worker, ask-and-tell).
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "studies/config/study.h"

namespace lehr {

struct Job;
struct Outcome;
struct ProcessSpec;

/// How a difference between the stored and the current Study::checksums is classified.
enum class DataChangePolicy : std::uint8_t {
  /// The files are a data set: a modified, added or removed file makes the study incompatible.
  incompatible,
  /// The files are the inputs of the user's program; see find_input_changes().
  program_change,
};

/// The properties of a backend that depend only on its kind, so that the parser and the database
/// reader can use them without a TrialBackend instance.
struct BackendTraits {
  /// The default of `objective.metric`.
  std::string default_metric = Objective::kDefaultMetric;
  /// Whether the backend defines the metric names. If so, `objective.metric` is case-insensitive
  /// and `objective.goal` is optional: maximize for `maximized_metrics`, otherwise minimize.
  bool has_builtin_metrics = false;
  StringList maximized_metrics;
  /// Applied in order to rank results that are equal in every objective.
  std::vector<Objective> tie_breakers;
  /// The default of `confirm`, for a search space with at least one axis.
  bool confirm_by_default = false;
  /// Whether runs save weights, and the study ends with a test job and a model file.
  bool produces_model = false;
  DataChangePolicy data_change_policy = DataChangePolicy::program_change;
  /// The name of one reported step in terminal output.
  std::string step_name = "step";
};

/// The reference is valid for the lifetime of the program.
const BackendTraits& get_backend_traits(ProgramConfig::Kind kind);

/// Immutable, and shared by the copies of a Study; methods that need the study take it as an
/// argument. The default implementations describe a user's program.
class TrialBackend {
 public:
  /// Returns a value approximately proportional to the duration of a trial with `params`.
  using CostEstimator = std::function<double(const Json& params)>;

  explicit TrialBackend(ProgramConfig::Kind kind) : traits_(&get_backend_traits(kind)) {}
  TrialBackend(const TrialBackend&) = delete;
  TrialBackend& operator=(const TrialBackend&) = delete;
  virtual ~TrialBackend() = default;

  const BackendTraits& get_traits() const { return *traits_; }

  /// Whether one process serves many jobs through the worker protocol. If not, each job has its own
  /// process and ends when that exits.
  virtual bool is_persistent() const = 0;
  /// Returns the process to start for `job`, after creating any files that it reads. Throws
  /// std::exception on failure.
  virtual ProcessSpec make_process_spec(const Study& study, const Job& job,
                                        int worker_index) const = 0;
  /// Returns the line, with its newline, that a new process must receive before its first job.
  virtual std::optional<std::string> get_setup_message(int /*worker_index*/) const {
    return std::nullopt;
  }
  /// Returns the worker's GPU if its process is multiplexed (see WorkerMultiplexer).
  virtual std::optional<int> get_gpu_index(int /*worker_index*/) const { return std::nullopt; }

  /// Returns the part of `budget.time` to reserve for the test job, excluding the refit.
  virtual double get_test_reserve_seconds(double /*total_seconds*/) const { return 0; }
  /// Returns the duration of refitting the selected trial, as a multiple of that trial's duration.
  virtual double get_refit_cost() const { return 0; }
  /// Returns a term that is added to the first loss for the optimizer only; it is not stored.
  virtual double compute_loss_penalty(const Study& /*study*/, const Outcome& /*outcome*/) const {
    return 0;
  }
  /// Returns an empty function if the cost of a trial cannot be predicted.
  virtual CostEstimator get_cost_estimator() const { return {}; }
  /// Returns every effective setting, including defaults, of a trial with `params` under the study
  /// `definition`, or std::nullopt if the backend does not know the program's settings.
  virtual std::optional<Json> resolve_settings(const Json& /*definition*/,
                                               const Json& /*params*/) const {
    return std::nullopt;
  }

 private:
  const BackendTraits* traits_;
};

/// For Kind::trainer, returns a TrainerBackend with an empty configuration, which the caller must
/// replace before running jobs.
std::shared_ptr<const TrialBackend> make_backend(ProgramConfig::Kind kind);

}  // namespace lehr
