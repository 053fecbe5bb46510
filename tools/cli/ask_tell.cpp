#include "tools/cli/ask_tell.h"

#include <csignal>
#include <iostream>

#include "base/field.h"
#include "lehr/tuner.h"
#include "studies/protocol/protocol.h"

namespace lehr {
namespace {

/// Returns the request of the worker protocol for the next trial, or null.
Json ask_next_trial(Tuner& tuner) {
  const std::optional<Suggestion> suggestion = tuner.ask();
  if (!suggestion) return {};
  return {{"trial", suggestion->number},  {"seed", suggestion->seed},
          {"params", suggestion->params}, {"trial_dir", suggestion->directory.string()},
          {"repeat", suggestion->repeat}, {"dynamic", suggestion->is_dynamic}};
}

/// Handles a message of the worker protocol that does not end the trial, and returns its reply.
Json handle_message(Tuner& tuner, int trial, const Json& message) {
  if (message.contains("step")) {
    const auto report =
        message.value("advisory", false) ? &Tuner::report_without_pruning : &Tuner::report;
    const bool should_continue =
        (tuner.*report)(trial, message.at("metrics"), message.at("step"), message.at("steps"));
    return {{"action", should_continue ? "continue" : "stop"}};
  }
  const Json distributions = message.value("suggest", Json::object());
  const Json user_attrs = message.value("user_attrs", Json::object());
  const Json constraints = message.value("constraints", Json::object());
  Json params = Json::object();
  for (const auto& [name, distribution] : distributions.items())
    params[name] = tuner.suggest(trial, name, distribution);
  for (const auto& [key, value] : user_attrs.items()) tuner.set_user_attr(trial, key, value);
  for (const auto& [key, value] : constraints.items()) tuner.set_constraint(trial, key, value);
  if (message.value("stop_study", false)) tuner.stop_search();
  return {{"params", params}};
}

Json handle_request(std::optional<Tuner>& tuner, const Json& request) {
  const std::string call = request.at("call");
  if (call == "open") tuner.emplace(request.at("study"), request.at("dir").get<std::string>());
  if (!tuner) throw InputError("no study is open: the first call is '" + call + "', not 'open'");
  if (call == "ask") return ask_next_trial(*tuner);
  if (call == "message") return handle_message(*tuner, request.at("trial"), request.at("message"));
  // The record is JSON text, since it may exceed the limits of a message.
  if (call == "add") return tuner->add_trial(Json::parse(request.at("record").get<std::string>()));
  if (call == "tell") tuner->tell(request.at("trial"), request.at("metrics"));
  if (call == "fail") tuner->fail(request.at("trial"), request.at("why"));
  if (call == "stop") tuner->stop_search();
  if (call == "prune") tuner->prune(request.at("trial"));
  return {};
}

}  // namespace

void execute_ask_tell() {
  std::ignore = std::signal(SIGINT, SIG_IGN);  // The parent process handles Ctrl-C.
  std::ios::sync_with_stdio(false);
  std::optional<Tuner> tuner;
  for (std::string line; std::getline(std::cin, line);) {
    Json reply;
    try {
      const Json request = parse_message(line);
      reply["id"] = request.at("id");
      reply["answer"] = handle_request(tuner, request);
    } catch (const std::exception& error) {
      reply.update({{"error", error.what()},
                    {"is_input", dynamic_cast<const InputError*>(&error) != nullptr}});
    }
    std::cout << dump_json(reply) << '\n' << std::flush;
  }
}

}  // namespace lehr
