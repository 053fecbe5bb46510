#include "studies/runner/single_run.h"

#include <boost/asio/io_context.hpp>
#include <chrono>
#include <csignal>
#include <utility>

#include "studies/backend/suggestions.h"
#include "studies/runner/resource_monitor.h"
#include "studies/runner/running_clock.h"
#include "studies/runner/worker_slot.h"

namespace lehr {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kLimitCheckInterval = RunningClock::kMaxReadInterval;

}  // namespace

Outcome run_single_job(const Study& study, const Job& job) {
  // Writing to a worker that has died must not kill this process.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  ProcessReaper reaper;
  const ResourceMonitor resource_monitor(study.program.per_trial, reaper);
  boost::asio::io_context io;
  const Redactor redactor(study.definition);
  MultiplexerMap multiplexers;
  std::optional<Outcome> result;
  Job answered_job = job;
  WorkerSlot slot(
      {&io, &reaper}, study, redactor, multiplexers, /*worker_index=*/0,
      {.on_step = [](const WorkerMessage& /*step*/) { return StepAction::proceed; },
       .on_job_end = [&](Outcome outcome, JobEndCause /*cause*/) { result = std::move(outcome); },
       .on_note = [](const std::string& /*text*/) {},
       .on_request =
           [&](const WorkerMessage& message) {
             return answer_without_search(answered_job, message);
           }});

  RunningClock clock;
  slot.start_job(job);
  Clock::time_point next_check = Clock::now() + kLimitCheckInterval;
  while (!result) {
    io.run_one_until(next_check);
    if (Clock::now() < next_check) continue;
    resource_monitor.enforce_time_limit(slot, clock.read_seconds());
    resource_monitor.enforce_memory_limit({&slot});
    next_check = Clock::now() + kLimitCheckInterval;
  }
  return std::move(*result);
}

}  // namespace lehr
