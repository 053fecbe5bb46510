#include "lehr/tuner.h"

#include <fmt/format.h>

#include <chrono>

#include "studies/analysis/json_records.h"
#include "studies/api/external_trial.h"
#include "studies/backend/outcome.h"
#include "studies/config/study_file.h"
#include "studies/scheduler/scheduler.h"
#include "studies/store/study_directory.h"

namespace lehr {
namespace {

Study parse_ask_tell_study(const std::string& yaml, const fs::path& directory) {
  const StudyFile file = StudyFile::from_text("the study", yaml);
  Json tree = file.get_tree();
  tree.emplace("name", directory.has_filename() ? directory.filename().string() : "study");
  tree["caller"] = true;
  try {
    for (const char* key : {"trainer", "command", "worker"}) {
      if (tree.contains(key)) {
        throw FieldError(key,
                         "not allowed in an ask-and-tell study; remove this key or use `lehr run`");
      }
    }
    Study study = parse_study(tree, fs::current_path());
    check_space_and_queue(study);
    return study;
  } catch (const FieldError& error) {
    throw InputError(file.format_error(error));
  }
}

StudyDirectory open_study_directory(const fs::path& directory, const Study& study,
                                    const std::string& yaml) try {
  return {directory, study, yaml, /*is_same_program=*/false};
} catch (const IncompatibleStudyError& error) {
  throw InputError(fmt::format(
      "{}\nRevert the change, or start a new study in another directory, optionally with "
      "`warm_start` set to this one.",
      error.what()));
}

}  // namespace

class Tuner::Impl {
 public:
  Impl(const std::string& yaml, const fs::path& directory)
      : study_(parse_ask_tell_study(yaml, directory)),
        directory_(open_study_directory(directory, study_, yaml)),
        store_(directory, study_, directory_.get_store_options()),
        scheduler_(study_, store_) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  ~Impl() {
    if (store_.has_uncommitted_writes() || !open_runs_.empty() || scheduler_.is_done()) return;
    try {
      prepare_write(/*is_synchronous=*/true);
      // A finished study that was only reopened keeps its stop reason and its selected run.
      if (!has_asked_) scheduler_.advance_phase(get_elapsed_seconds(), /*has_running_jobs=*/false);
      store_stop_reason();
      store_.try_commit(get_elapsed_seconds());
    } catch (const std::exception&) {
      return;  // Without a stop reason, the study reads as interrupted.
    }
  }

  std::optional<Suggestion> ask() {
    prepare_write(/*is_synchronous=*/false);
    has_asked_ = true;
    scheduler_.advance_phase(get_elapsed_seconds(), !open_runs_.empty());
    if (!next_job_) next_job_ = scheduler_.get_next_job(get_elapsed_seconds(), !open_runs_.empty());
    if (scheduler_.is_done()) store_stop_reason();
    std::optional<Suggestion> suggestion;
    // The caller identifies a run by its trial number, so a trial's repeats run one at a time.
    if (next_job_ && !open_runs_.contains(next_job_->request.trial)) {
      const TrialRequest& request = next_job_->request;
      const fs::path directory = store_.get_directory().empty() ? "" : next_job_->run_directory;
      suggestion = {request.trial,  request.seed, request.params,
                    request.repeat, directory,    request.is_dynamic};
      Run& run = (open_runs_[request.trial] = {.job = *next_job_}).run;
      run.id = next_job_->get_run_id();
      run.seed = request.seed;
      run.start_seconds = get_elapsed_seconds();
      store_.start_run(run);
      next_job_.reset();
    }
    store_.commit(get_elapsed_seconds());
    return suggestion;
  }

  Json suggest(int trial, const std::string& name, const Json& distribution) {
    const Json reply =
        handle_request(trial, {.kind = WorkerMessage::Kind::suggest,
                               .distributions = Json::object({{name, distribution}})});
    if (reply.contains("error")) throw InputError(reply["error"].get<std::string>());
    return reply["params"][name];
  }

  void set_user_attr(int trial, const std::string& key, const Json& value) {
    handle_request(
        trial, {.kind = WorkerMessage::Kind::update, .user_attrs = Json::object({{key, value}})});
  }

  void set_constraint(int trial, const std::string& key, double value) {
    get_open_run(trial).metrics[std::string(kConstraintPrefix) + key] = value;
  }

  /// Returns whether the trial should continue.
  bool report(int trial, WorkerMessage step) {
    OpenRun& open_run = get_open_run(trial);
    step.metrics = to_metrics_object(step.metrics);
    open_run.metrics.update(step.metrics);
    prepare_write(/*is_synchronous=*/false);
    const StepAction action =
        scheduler_.record_step(open_run.run, open_run.step_count++, step, get_elapsed_seconds());
    store_.commit(get_elapsed_seconds());
    if (action != StepAction::proceed && !step.is_advisory) prune(trial);
    return action == StepAction::proceed;
  }

  void prune(int trial) {
    const Json& metrics = get_open_run(trial).metrics;
    end_run(trial, {.state = RunState::pruned,
                    .value = study_.get_primary_objective().extract_value(metrics),
                    .metrics = metrics});
  }

  int add_trial(const Json& record) {
    ExternalTrial external = parse_external_trial(study_, Field(record));
    prepare_write(/*is_synchronous=*/false);
    external.trial.run.start_seconds = get_elapsed_seconds();
    const int number =
        scheduler_.add_finished_trial(external.trial, external.steps, external.start_time);
    previous_seconds_ += external.trial.run.duration_seconds;
    store_.commit(get_elapsed_seconds());
    return number;
  }

  void stop_search() { scheduler_.request_stop(); }

  void tell(int trial, const Json& metrics) {
    Json merged_metrics = get_open_run(trial).metrics;
    merged_metrics.update(to_metrics_object(metrics));
    end_run(trial, make_outcome(study_, merged_metrics));
  }

  void fail(int trial, const std::string& message) {
    end_run(trial, {.state = RunState::failed,
                    .metrics = get_open_run(trial).metrics,
                    .message = message,
                    .code = OutcomeCode::caller_failed});
  }

  Json read_best_record() { return make_best_record(store_); }

 private:
  using Clock = std::chrono::steady_clock;

  struct OpenRun {
    Job job;
    Run run;
    Json metrics = Json::object();  // The last reported value of each metric.
    int step_count = 0;
  };

  double get_elapsed_seconds() const {
    return previous_seconds_ + std::chrono::duration<double>(Clock::now() - start_time_).count();
  }

  /// Only the commit of a result is synchronous, because a sync is slow.
  void prepare_write(bool is_synchronous) {
    if (store_.has_uncommitted_writes())
      throw std::runtime_error("an earlier write to the study database failed; reopen the study");
    store_.set_synchronous(is_synchronous);
  }

  void store_stop_reason() {
    const std::optional<StopReason>& reason = scheduler_.get_stop_reason();
    store_.set_stop_reason(scheduler_.is_done() && reason
                               ? *reason
                               : StopReason{StopCode::caller_closed, "the tuner was closed"});
  }

  OpenRun& get_open_run(int trial) {
    if (!open_runs_.contains(trial)) {
      throw InputError(fmt::format(
          "trial {} is not open: it was not returned by ask(), or it has already ended", trial));
    }
    return open_runs_[trial];
  }

  Json handle_request(int trial, const WorkerMessage& message) {
    Job& job = get_open_run(trial).job;
    prepare_write(/*is_synchronous=*/false);
    Json reply = scheduler_.handle_request(job, message);
    store_.commit(get_elapsed_seconds());
    return reply;
  }

  Json to_metrics_object(const Json& reported) const {
    const Json metrics = unwrap_metrics(reported);
    const std::size_t objective_count = study_.objectives.size();
    if (metrics.is_object() || metrics.is_number() || metrics.is_null() ||
        (metrics.is_array() && metrics.size() == objective_count))
      return normalize_metrics(study_, metrics);
    throw InputError(fmt::format(
        "metrics is {:.60}, expected {} or a map of names to values", dump_json(metrics),
        objective_count == 1 ? "a number" : fmt::format("{} numbers", objective_count)));
  }

  void end_run(int trial, Outcome outcome) {
    prepare_write(/*is_synchronous=*/true);
    Run run = open_runs_.extract(trial).mapped().run;
    run.duration_seconds = get_elapsed_seconds() - run.start_seconds;
    run.outcome = std::move(outcome);
    scheduler_.end_run(run, get_elapsed_seconds());
    store_.commit(get_elapsed_seconds());
  }

  Study study_;
  StudyDirectory directory_;
  StudyStore store_;
  Scheduler scheduler_;
  double previous_seconds_ = store_.read_study().elapsed_seconds;
  Clock::time_point start_time_ = Clock::now();
  std::map<int, OpenRun> open_runs_;  // By trial number.
  std::optional<Job> next_job_;       // Taken from the scheduler, but not yet returned by ask().
  bool has_asked_ = false;
};

Tuner::Tuner(const std::string& yaml, const std::filesystem::path& dir)
    : impl_(std::make_unique<Impl>(yaml, dir)) {}
Tuner::Tuner(Tuner&& other) noexcept = default;
Tuner& Tuner::operator=(Tuner&& other) noexcept = default;
Tuner::~Tuner() = default;

std::optional<Suggestion> Tuner::ask() { return impl_->ask(); }
bool Tuner::report(int trial, const Json& metrics, std::int64_t step, std::int64_t steps) {
  return impl_->report(trial, {.step = step, .total_steps = steps, .metrics = metrics});
}
bool Tuner::report_without_pruning(int trial, const Json& metrics, std::int64_t step,
                                   std::int64_t steps) {
  return impl_->report(
      trial, {.step = step, .total_steps = steps, .metrics = metrics, .is_advisory = true});
}
Json Tuner::suggest(int trial, const std::string& name, const Json& distribution) {
  return impl_->suggest(trial, name, distribution);
}
void Tuner::set_user_attr(int trial, const std::string& key, const Json& value) {
  impl_->set_user_attr(trial, key, value);
}
void Tuner::set_constraint(int trial, const std::string& key, double value) {
  impl_->set_constraint(trial, key, value);
}
void Tuner::prune(int trial) { impl_->prune(trial); }
int Tuner::add_trial(const Json& record) { return impl_->add_trial(record); }
void Tuner::stop_search() { impl_->stop_search(); }
void Tuner::tell(int trial, const Json& metrics) { impl_->tell(trial, metrics); }
void Tuner::fail(int trial, const std::string& why) { impl_->fail(trial, why); }
Json Tuner::best() { return impl_->read_best_record(); }

}  // namespace lehr
