#include "studies/runner/worker_pool.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace lehr {

WorkerPool::WorkerPool(ProcessContext context, const Study& study, const Handlers& handlers)
    : redactor_(study.definition), workers_(study.worker_count) {
  for (int index = 0; index < study.worker_count; ++index) {
    Worker& worker = workers_[index];
    worker.index = index;
    worker.slot = std::make_unique<WorkerSlot>(
        context, study, redactor_, multiplexers_, index,
        WorkerSlot::Handlers{.on_step = std::bind_front(handlers.on_step, std::ref(worker)),
                             .on_job_end = std::bind_front(handlers.on_job_end, std::ref(worker)),
                             .on_note = handlers.on_note,
                             .on_request = std::bind_front(handlers.on_request, std::ref(worker))});
  }
}

bool WorkerPool::has_running_jobs() const {
  return std::ranges::any_of(workers_, &Worker::is_busy);
}

bool WorkerPool::has_live_processes() const {
  return std::ranges::any_of(workers_,
                             [](const Worker& worker) { return worker.slot->has_process(); });
}

RunnerStatus WorkerPool::make_status(double elapsed_seconds) const {
  RunnerStatus status{.elapsed_seconds = elapsed_seconds};
  for (const Worker& worker : workers_) {
    if (worker.is_busy) {
      status.busy_workers.push_back(worker.status);
    } else if (worker.slot->has_process() && !worker.slot->is_ready()) {
      ++status.queued_worker_count;
    }
  }
  return status;
}

std::optional<std::string> WorkerPool::resize_pool(long remaining_job_count) {
  std::optional<std::string> last_error;
  bool has_usable_worker = has_running_jobs();
  for (const bool is_ready : {true, false}) {
    for (Worker& worker : workers_) {
      if (worker.is_busy || worker.slot->is_ready() != is_ready) continue;
      if (remaining_job_count <= 0) {
        worker.slot->request_shutdown();
        continue;
      }
      // Read before acquire_worker(), which clears the error when it starts a new attempt.
      std::optional<std::string> error = worker.slot->get_executor().get_launch_error();
      if (!is_ready) worker.slot->get_executor().acquire_worker();
      if (error) {
        last_error = std::move(error);
        continue;
      }
      has_usable_worker = true;
      --remaining_job_count;
    }
  }
  return has_usable_worker ? std::nullopt : last_error;
}

}  // namespace lehr
