#include "studies/runner/worker_slot.h"

#include <fmt/format.h>

#include <csignal>
#include <utility>

#include "base/terminal_screen.h"
#include "studies/backend/outcome.h"
#include "studies/backend/trial_backend.h"
#include "studies/process/remote_executor.h"

namespace lehr {
namespace {

std::unique_ptr<Executor> make_executor(ProcessContext context, const Study& study,
                                        int worker_index) {
  const LauncherConfig& launcher = study.program.launcher;
  if (launcher.is_local()) return std::make_unique<LocalExecutor>(context);
  return std::make_unique<RemoteExecutor>(
      context, launcher.make_command_prefix(worker_index, context.reaper->get_runner_id()),
      study.working_directory, launcher.list_removed_variables());
}

/// Returns `status` with the signal that killed the child of a wrapper, which a shell reports as
/// the exit code 128 + N and `sys.exit(child.returncode)` as 256 - N. Other codes are left as they
/// are.
ExitStatus decode_wrapper_status(ExitStatus status) {
  if (status.launcher_error) return status;
  for (const int signal_number : {SIGHUP, SIGINT, SIGKILL, SIGUSR1, SIGUSR2, SIGTERM}) {
    // Programs use the codes 254 and 255 for their own errors.
    const bool is_negated = (signal_number == SIGKILL || signal_number == SIGTERM) &&
                            status.code == 256 - signal_number;
    if (status.code != 128 + signal_number && !is_negated) continue;
    status.signal = signal_number;
    status.code = 0;
  }
  return status;
}

OutcomeCode classify_exit(const ExitStatus& status) {
  if (status.launcher_error) return OutcomeCode::launcher_lost;
  if (status.signal == SIGKILL) return OutcomeCode::killed;
  return status.signal != 0 ? OutcomeCode::signaled : OutcomeCode::nonzero_exit;
}

}  // namespace

WorkerSlot::WorkerSlot(ProcessContext context, const Study& study, const Redactor& redactor,
                       MultiplexerMap& multiplexers, int worker_index, Handlers handlers)
    : study_(&study),
      redactor_(&redactor),
      multiplexers_(&multiplexers),
      worker_index_(worker_index),
      is_persistent_(study.backend->is_persistent()),
      handlers_(std::move(handlers)),
      executor_(make_executor(context, study, worker_index)) {}

bool WorkerSlot::is_process_shared(const Job& job) const {
  return study_->backend->get_gpu_index(worker_index_).has_value() &&
         study_->program.launcher.is_local() && !job.retry_state.needs_own_process;
}

void WorkerSlot::start_job(const Job& job) {
  log_.open(get_log_path(job.run_directory));
  active_job_ = std::make_unique<ActiveJob>(job, OutputParser(*study_, job));
  if (job.retry_state.needs_own_process) channel_.reset();
  try {
    if (!channel_) channel_ = open_channel(job);
  } catch (const std::exception& error) {
    throw std::runtime_error(redactor_->redact_text(
        fmt::format("cannot start {}: {}", study_->program.arguments[0], error.what())));
  }
  if (is_persistent_) channel_->send(job.request.to_line());
}

std::unique_ptr<Channel> WorkerSlot::open_channel(const Job& job) {
  const TrialBackend& backend = *study_->backend;
  const ProcessSpec spec = backend.make_process_spec(*study_, job, worker_index_);
  const std::optional<std::string> setup_message = backend.get_setup_message(worker_index_);
  Channel::Handlers handlers{.on_stdout_line = [this](std::string_view line) { on_line(line); },
                             .on_stderr = [this](std::string_view chunk) { log_.append(chunk); },
                             .on_exit = [this](const ExitStatus& status) { on_exit(status); }};
  has_channel_finished_job_ = is_shutting_down_ = false;
  if (const std::optional<int> gpu_index = backend.get_gpu_index(worker_index_)) {
    std::shared_ptr<WorkerMultiplexer> unshared_multiplexer;
    std::shared_ptr<WorkerMultiplexer>& multiplexer =
        is_process_shared(job) ? (*multiplexers_)[*gpu_index] : unshared_multiplexer;
    if (!multiplexer || multiplexer->has_exited()) {
      multiplexer = std::make_shared<WorkerMultiplexer>(
          *executor_, spec, setup_message.value_or(""), handlers_.on_note);
    }
    return multiplexer->open_channel(std::move(handlers));
  }
  auto channel = executor_->start_process(spec, std::move(handlers));
  if (setup_message) channel->send(*setup_message);
  return channel;
}

void WorkerSlot::abort_job(RunState state, OutcomeCode code, const std::string& message) {
  if (!active_job_ || active_job_->abort_outcome) return;
  active_job_->abort_outcome = make_partial_outcome(state, code, message);
  if (channel_) channel_->kill();
}

void WorkerSlot::request_shutdown() {
  if (channel_ && active_job_) channel_->terminate();
  if (channel_) channel_->close_stdin();
  executor_->release_worker();
  is_shutting_down_ = true;
  active_job_.reset();
}

void WorkerSlot::on_line(std::string_view line) {
  const bool should_parse = active_job_ && !active_job_->abort_outcome;
  std::optional<WorkerMessage> message;
  try {
    if (should_parse) message = WorkerMessage::from_line(line);
    if (!message) log_.append(std::string(line) + '\n');
    if (!message && should_parse) message = active_job_->parser.parse_line(line);
  } catch (const InputError& error) {
    // The protocol state is unknown after a malformed message, so the process cannot be reused.
    abort_job(RunState::failed, OutcomeCode::invalid_output, error.what());
  }
  if (message) on_message(std::move(*message));
}

void WorkerSlot::on_message(WorkerMessage message) {
  message.metrics = normalize_metrics(*study_, std::move(message.metrics));
  active_job_->parser.add_message(message);
  if (message.kind == WorkerMessage::Kind::suggest || message.kind == WorkerMessage::Kind::update) {
    const Json reply = handlers_.on_request(message);
    if (!reply.is_null() && is_persistent_ && channel_) channel_->send(dump_json(reply) + '\n');
    return;
  }
  if (message.kind != WorkerMessage::Kind::step) {
    if (is_persistent_) finish_job();
    return;
  }
  const StepAction action = handlers_.on_step(message);
  if (message.is_advisory && is_persistent_ && action != StepAction::pause) {
    if (channel_) channel_->send(to_line(action));
    return;
  }
  if (active_job_->step_action == StepAction::proceed) active_job_->step_action = action;
  if (is_persistent_) {
    if (channel_) channel_->send(to_line(active_job_->step_action));
  } else if (action != StepAction::proceed) {
    abort_job(RunState::pruned, OutcomeCode::none, "");
  }
}

void WorkerSlot::on_exit(const ExitStatus& status) {
  channel_.reset();
  if (!active_job_) {
    log_.close();
    return;
  }
  if (const std::optional<Outcome> abort_outcome = active_job_->abort_outcome) {
    end_job(*abort_outcome);
  } else if (!is_persistent_ && status.is_success()) {
    finish_job();
  } else if (has_channel_finished_job_ && !active_job_->parser.has_messages() &&
             status.is_success()) {
    end_job({.state = RunState::interrupted}, JobEndCause::worker_exited);
  } else if (is_process_shared(active_job_->job)) {
    end_job({.state = RunState::interrupted,
             .message = "the shared GPU worker " + status.format_description(),
             .code = OutcomeCode::shared_worker_died},
            JobEndCause::shared_worker_died);
  } else {
    end_job(make_exit_outcome(decode_wrapper_status(status)));
  }
}

Outcome WorkerSlot::make_exit_outcome(const ExitStatus& status) const {
  const WorkerMessage final_message =
      active_job_->parser.get_final_message().value_or(WorkerMessage());
  std::string detail = final_message.error;
  if (detail.empty()) detail = strip_escape_sequences(status.last_stderr_line);
  if (detail.empty() && !status.launcher_error) detail = log_.get_last_line();
  const std::string message =
      fmt::format("the {} {}{}{}", is_persistent_ ? "worker" : "command",
                  status.format_description(), detail.empty() ? "" : ": ", detail);
  // Batch systems announce a time limit or a preemption with SIGUSR1 or SIGUSR2.
  if (status.is_interruption() || status.signal == SIGUSR1 || status.signal == SIGUSR2)
    return make_partial_outcome(RunState::interrupted, classify_exit(status), message);
  // A command may report divergence and then exit with an error status.
  const OutcomeCode code =
      final_message.is_non_finite ? OutcomeCode::non_finite : classify_exit(status);
  return make_partial_outcome(RunState::failed, code, message);
}

void WorkerSlot::finish_job() {
  has_channel_finished_job_ = true;
  const OutputParser& parser = active_job_->parser;
  const WorkerMessage final_message = parser.get_final_message().value_or(WorkerMessage());
  if (final_message.kind == WorkerMessage::Kind::error) {
    const OutcomeCode code =
        final_message.is_non_finite ? OutcomeCode::non_finite : OutcomeCode::program_error;
    end_job(make_partial_outcome(RunState::failed, code, final_message.error),
            final_message.is_fatal ? JobEndCause::fatal : JobEndCause::normal);
    return;
  }
  Outcome outcome;
  if (active_job_->job.request.is_test) {
    outcome = make_partial_outcome(RunState::complete);
  } else if (active_job_->step_action == StepAction::pause) {
    outcome = make_partial_outcome(RunState::pruned, OutcomeCode::paused);
  } else if (active_job_->step_action == StepAction::stop || final_message.is_pruned) {
    outcome = make_partial_outcome(RunState::pruned);
  } else {
    try {
      outcome = make_outcome(
          *study_, is_persistent_ ? parser.get_metrics() : parser.collect_final_metrics());
    } catch (const InputError& error) {
      outcome = make_partial_outcome(RunState::failed, OutcomeCode::invalid_output, error.what());
    }
  }
  if (active_job_->step_action == StepAction::stop_and_keep && outcome.code == OutcomeCode::none) {
    outcome.code = OutcomeCode::truncated;
    outcome.message = fmt::format("truncated after step {}: the time budget is exhausted",
                                  parser.get_last_step());
  }
  end_job(std::move(outcome));
}

Outcome WorkerSlot::make_partial_outcome(RunState state, OutcomeCode code,
                                         const std::string& message) const {
  Outcome outcome{.state = state,
                  .metrics = active_job_->parser.get_metrics(),
                  .message = message,
                  .code = code};
  if (state == RunState::pruned)
    outcome.value = study_->get_primary_objective().extract_value(outcome.metrics);
  return outcome;
}

void WorkerSlot::end_job(Outcome outcome, JobEndCause cause) {
  if (!outcome.message.empty()) outcome.message = redactor_->redact_text(outcome.message);
  const Job& job = active_job_->job;
  if (job.retry_state.needs_own_process) channel_.reset();
  if (!channel_) log_.close();
  std::error_code ignored;
  if (!is_persistent_) fs::remove(job.run_directory, ignored);  // Succeeds only if it is empty.
  active_job_.reset();
  handlers_.on_job_end(std::move(outcome), cause);
}

}  // namespace lehr
