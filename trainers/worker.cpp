// lehr-train: the built-in trainer's worker process for one CPU core. It does not link LibTorch.
#include <iostream>

#include "trainers/trainer.h"

namespace lehr {
namespace {

std::optional<Json> receive_message() {
  std::string line;
  if (!std::getline(std::cin, line)) return std::nullopt;
  return Json::parse(line);
}

void send_message(const WorkerMessage& message) { std::cout << message.to_line() << std::flush; }

void run_worker() try {
  const std::optional<Json> setup_message = receive_message();
  if (!setup_message) return;
  const Trainer trainer(setup_message->at("setup"));
  FeatureCache cache(trainer.get_spec().cache_bytes);
  serve_requests({receive_message, send_message},
                 [&](const TrialRequest& request, const StepCallback& on_step) {
                   return trainer.handle_request(request, {&cache, make_fused_network}, on_step);
                 });
} catch (const std::exception& error) {
  send_message(make_fatal_message(error));
}

}  // namespace
}  // namespace lehr

int main(int argc, char** /*argv*/) try {
  if (argc > 1)
    throw std::runtime_error("lehr-train takes no arguments; it is started by `lehr run`");
  lehr::run_worker();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
