// lehr-train-gpu: the built-in trainer for all worker slots of one GPU, with one thread per slot.
// studies/process/worker_multiplexer.h specifies its line protocol. With `--choose-devices
// auto|cuda WORKLOAD`, it prints a DeviceChoice instead.
#include <fmt/format.h>

#include <cstdlib>
#include <deque>
#include <iostream>
#include <thread>

#include "trainers/gpu/device_choice.h"
#include "trainers/gpu/trial_executor.h"

namespace lehr {
namespace {

void print_line(const std::string& line) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::cout << line << std::flush;
}

/// The input lines of one slot. An empty line marks the end of input.
class LineQueue {
 public:
  void push(std::string line) {
    const std::scoped_lock lock(mutex_);
    lines_.push_back(std::move(line));
    has_line_.notify_one();
  }

  std::optional<Json> pop() {
    std::unique_lock lock(mutex_);
    has_line_.wait(lock, [&] { return !lines_.empty(); });
    if (lines_.front().empty()) return std::nullopt;
    Json message = Json::parse(lines_.front());
    lines_.pop_front();
    return message;
  }

 private:
  std::deque<std::string> lines_;
  std::mutex mutex_;
  std::condition_variable has_line_;
};

void serve_slot(TrialExecutor& executor, int slot, const std::shared_ptr<LineQueue>& queue) {
  const WorkerConnection connection{[&] { return queue->pop(); },
                                    [&](const WorkerMessage& report) {
                                      print_line(fmt::format("{} {}", slot, report.to_line()));
                                    }};
  try {
    executor.attach_thread();
    FeatureCache cache(executor.get_cache_bytes());
    serve_requests(connection, [&](const TrialRequest& request, const StepCallback& on_step) {
      return executor.run_trial(request, cache, on_step);
    });
  } catch (const std::exception& error) {
    connection.send(make_fatal_message(error));
  }
}

/// The threads are not joined, because after the end of stdin the runner reads no more results.
[[noreturn]] void run_worker() {
  std::optional<TrialExecutor> executor;
  try {
    std::string line;
    if (std::getline(std::cin, line)) {
      executor.emplace(Json::parse(line),
                       [](const std::string& message) { print_line("note " + message + '\n'); });
    }
    std::map<int, std::shared_ptr<LineQueue>> queues;
    for (int slot = 0; executor && std::cin >> slot && std::getline(std::cin, line);) {
      std::shared_ptr<LineQueue>& queue = queues[slot];
      if (!queue) {
        queue = std::make_shared<LineQueue>();
        std::thread(serve_slot, std::ref(*executor), slot, queue).detach();
      }
      queue->push(std::string(trim(line)));
      if (trim(line).empty()) queues.erase(slot);
    }
  } catch (const std::exception& error) {
    print_line(make_fatal_message(error).to_line());
  }
  std::_Exit(0);
}

}  // namespace
}  // namespace lehr

int main(int argc, char** argv) try {
  std::cin.tie(nullptr);  // Reading must not flush what other threads write.
  // By default a GPU has 8 hardware queues, and streams that share one block each other.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
  if (argc == 1) lehr::run_worker();
  if (argc != 4 || std::string_view(argv[1]) != "--choose-devices") {
    throw std::runtime_error(
        "lehr-train-gpu is a worker that `lehr run` starts; do not run it directly");
  }
  const bool is_automatic = std::string_view(argv[2]) == "auto";
  lehr::print_line(lehr::dump_json(lehr::choose_devices(lehr::Json::parse(argv[3]), is_automatic)) +
                   '\n');
  std::_Exit(0);  // The driver's own shutdown is slow.
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
