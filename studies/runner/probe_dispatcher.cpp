#include "studies/runner/probe_dispatcher.h"

#include <utility>

#include "studies/store/environment_history.h"

namespace lehr {

bool ProbeDispatcher::is_needed_probe(const Worker& worker) const {
  return is_probing() && failures_->get_probes()->is_running(worker.run.id.trial);
}

bool ProbeDispatcher::can_run_probe(const Worker& worker) const {
  bool has_other_candidate = false;
  for (const Run& failure : failures_->get_unexplained_failures()) {
    if (failure.worker_index == worker.index) return true;
    if (failure.worker_index >= std::ranges::distance(*pool_)) continue;
    const Worker& other = pool_->get_worker(failure.worker_index);
    has_other_candidate |= other.is_busy || other.is_free();
  }
  return !has_other_candidate;
}

std::optional<Job> ProbeDispatcher::get_next_job(double now, bool is_phase_active) {
  if (!is_probing()) {
    std::optional<Job> job = scheduler_->get_next_job(now, is_phase_active);
    if (job || !failures_->needs_probes() || pool_->has_running_jobs()) return job;
    failures_->start_probes();
  }
  if (!is_probing() || is_past_deadline(now)) return std::nullopt;
  return failures_->get_probes()->get_next_probe();
}

void ProbeDispatcher::requeue_job(Job job) {
  if (is_probing()) {
    failures_->get_probes()->requeue_probe(std::move(job));
  } else {
    scheduler_->requeue_job(std::move(job));
  }
}

void ProbeDispatcher::requeue_probe(const Worker& worker) {
  if (is_needed_probe(worker)) failures_->get_probes()->requeue_probe(worker.job);
}

void ProbeDispatcher::accept_probe(const Worker& worker) {
  if (is_needed_probe(worker)) failures_->add_probe(worker.run);
}

void ProbeDispatcher::enforce_deadline(double now) {
  if (is_probing() && is_past_deadline(now)) failures_->accept_failures();
}

std::string ProbeDispatcher::format_error(StudyReader& reader) const {
  const RunId id = failures_->get_unexplained_failures().back().id;
  return failures_->format_error() +
         format_log_tail(get_log_path(get_run_directory(reader.get_directory(), id)),
                         read_redactor(reader));
}

/// Probes share the deadline of the runs whose failures they examine.
bool ProbeDispatcher::is_past_deadline(double now) const {
  return scheduler_->should_preempt(
      {.id = failures_->get_unexplained_failures().back().id, .start_seconds = now}, now);
}

void remove_probe_directory(const Job& probe) {
  std::error_code ignored;
  fs::remove_all(probe.run_directory, ignored);
}

}  // namespace lehr
