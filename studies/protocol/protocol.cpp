#include "studies/protocol/protocol.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/field.h"
#include "base/terminal_screen.h"

namespace lehr {
namespace {

constexpr std::string_view kMessagePrefix = "lehr:";
constexpr const char* kNonFiniteCode = "non_finite";
constexpr int kMaxNestingDepth = 32;
constexpr int kMaxKeyCount = 2000;
constexpr long kMaxObjectCount = 10L * kMaxKeyCount;

std::string replace_non_finite_with_null(std::string_view text) {
  std::string json;
  bool is_in_string = false;
  while (!text.empty()) {
    std::size_t length = is_in_string && text.front() == '\\' ? 2 : 1;
    std::string_view replacement = text.substr(0, length);
    if (text.front() == '"') is_in_string = !is_in_string;
    for (const std::string_view literal :
         {"NaN", "-Infinity", "Infinity", "-nan", "nan", "-inf", "inf"}) {
      if (is_in_string || !text.starts_with(literal)) continue;
      replacement = "null";
      length = literal.size();
    }
    json += replacement;
    text.remove_prefix(std::min(length, text.size()));
  }
  return json;
}

/// Throws FieldError unless `field` is an object or absent.
const Json& read_object(const Field& field) {
  std::ignore = field.get_keys();
  return field.get_json();
}

std::optional<WorkerMessage> parse_update(const Field& root) {
  WorkerMessage update{.kind = WorkerMessage::Kind::update,
                       .user_attrs = read_object(root["user_attrs"]),
                       .should_stop_study = root["stop_study"].as_bool(false)};
  for (const std::string& key : root["constraints"].get_keys())
    update.metrics[std::string(kConstraintPrefix) + key] = root["constraints"][key].get_json();
  if (update.user_attrs.is_null() && update.metrics.empty() && !update.should_stop_study)
    return std::nullopt;
  return update;
}

std::optional<WorkerMessage> parse_worker_message(const Field& root) {
  WorkerMessage message;
  if (root["error"].is_present()) {
    message.kind = WorkerMessage::Kind::error;
    message.error = to_display_string(root["error"].get_json());
    message.is_fatal = root["fatal"].as_bool(false);
    // Any other code is ignored, like an unknown key.
    message.is_non_finite = root["code"].get_json() == kNonFiniteCode;
  } else if (root["done"].as_bool(false)) {
    message.kind = WorkerMessage::Kind::done;
    message.is_pruned = root["pruned"].as_bool(false);
  } else if (root["step"].is_present()) {
    message.step = root["step"].as_integer();
    if (root["steps"].is_present()) message.total_steps = root["steps"].as_integer(0);
    message.has_checkpoint = root["checkpoint"].as_bool(false);
    message.is_advisory = root["advisory"].as_bool(false);
  } else if (root["suggest"].is_present()) {
    return WorkerMessage{.kind = WorkerMessage::Kind::suggest,
                         .distributions = read_object(root["suggest"])};
  } else {
    return parse_update(root);
  }
  if (const Field metrics = root["metrics"]; metrics.get_json().is_array()) {
    message.metrics = metrics.get_json();
  } else if (!metrics.get_keys().empty()) {
    message.metrics = unwrap_metrics(metrics.get_json());
  }
  return message;
}

}  // namespace

Json parse_message(std::string_view text) {
  const auto check_limits = [key_count = 0](int depth, Json::parse_event_t event,
                                            Json& /*parsed*/) mutable {
    if (depth > kMaxNestingDepth)
      throw InputError(fmt::format("nested too deeply; the limit is {} levels", kMaxNestingDepth));
    if (event == Json::parse_event_t::key && ++key_count > kMaxKeyCount)
      throw InputError(fmt::format("too many keys; the limit is {}", kMaxKeyCount));
    return true;
  };
  // With a callback, the parser takes quadratic time on an array of objects.
  if (std::ranges::count(text, '{') > kMaxObjectCount)
    throw InputError(fmt::format("too many objects; the limit is {}", kMaxObjectCount));
  Json message = Json::parse(replace_non_finite_with_null(text), check_limits, false);
  if (message.is_discarded()) throw InputError("not valid JSON");
  return message;
}

Json unwrap_metrics(Json metrics) {
  const auto unwrap_value = [](Json& value) {
    while (value.is_array() && value.size() == 1 && !value[0].is_object()) value = Json(value[0]);
  };
  unwrap_value(metrics);
  if (metrics.is_object()) std::ranges::for_each(metrics, unwrap_value);
  return metrics;
}

std::string TrialRequest::to_line() const {
  Json message{{"trial", trial}, {"seed", seed}, {"params", params}};
  if (!trial_directory.empty()) message["trial_dir"] = trial_directory;
  if (repeat > 0) message["repeat"] = repeat;
  if (!model_file.empty()) message["model"] = model_file;
  if (is_test) message["test"] = true;
  if (is_dynamic) message["dynamic"] = true;
  if (resume_step > 0) message["resume_step"] = resume_step;
  return dump_json(message) + '\n';
}

TrialRequest TrialRequest::from_json(const Json& message) {
  return {.trial = message.at("trial"),
          .repeat = message.value("repeat", 0),
          .seed = message.at("seed"),
          .params = message.at("params"),
          .trial_directory = message.value("trial_dir", ""),
          .model_file = message.value("model", ""),
          .is_test = message.value("test", false),
          .is_dynamic = message.value("dynamic", false),
          .resume_step = message.value("resume_step", std::int64_t{0})};
}

std::string to_line(StepAction action) {
  Json message{{"action", action == StepAction::proceed ? "continue" : "stop"}};
  if (action == StepAction::stop_and_keep) message["keep"] = true;
  if (action == StepAction::pause) message["action"] = "pause";
  return dump_json(message) + '\n';
}

StepAction parse_step_action(const Json& message) {
  if (message.at("action") == "pause") return StepAction::pause;
  if (message.at("action") != "stop") return StepAction::proceed;
  return message.value("keep", false) ? StepAction::stop_and_keep : StepAction::stop;
}

std::string WorkerMessage::to_line() const {
  Json message;
  if (kind == Kind::step) message = {{"step", step}, {"steps", total_steps}, {"metrics", metrics}};
  if (has_checkpoint) message["checkpoint"] = true;
  if (kind == Kind::done) message = {{"done", true}, {"metrics", metrics}};
  if (kind == Kind::error) {
    message = {{"error", error}, {"fatal", is_fatal}};
    if (is_non_finite) message["code"] = kNonFiniteCode;
  }
  return fmt::format("{} {}\n", kMessagePrefix, dump_json(message));
}

std::optional<WorkerMessage> WorkerMessage::from_line(std::string_view line) {
  std::string plain_line;
  if (line.find('\x1b') != std::string_view::npos) {
    plain_line = strip_escape_sequences(line);
    line = plain_line;
  }
  if (!line.starts_with(kMessagePrefix)) {
    // The message may follow a progress bar that did not end its line.
    const std::size_t start = std::min(line.find(R"(lehr: {")"), line.find(R"(lehr:{")"));
    if (start == std::string_view::npos) return std::nullopt;
    line.remove_prefix(start);
  }
  const std::string_view body = trim(line.substr(kMessagePrefix.size()));
  if (!body.starts_with('{')) return std::nullopt;
  try {
    if (line.size() >= kMaxMessageBytes)
      throw InputError(fmt::format("too long; the limit is {} bytes", kMaxMessageBytes));
    // A progress bar may also redraw itself between the message and its newline.
    const std::string_view json = body.substr(0, std::min(body.find("}\r"), body.size()) + 1);
    return parse_worker_message(Field(parse_message(json)));
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("invalid protocol message: '{:.200}': {}", trim(line), error.what()));
  }
}

}  // namespace lehr
