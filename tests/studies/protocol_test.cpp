#include "studies/protocol/protocol.h"

#include "tests/test_utils.h"

namespace lehr {
namespace {

WorkerMessage parse_message_line(std::string_view line) {
  return get_or_throw(WorkerMessage::from_line(line));
}

TEST(Protocol, SerializesRequestsAndActionsAsDocumented) {
  const TrialRequest request{.trial = 7, .seed = 1234, .params = {{"learning_rate", 0.003}}};
  EXPECT_EQ(request.to_line(),
            "{\"trial\":7,\"seed\":1234,\"params\":{\"learning_rate\":0.003}}\n");
  EXPECT_EQ(to_line(StepAction::proceed), "{\"action\":\"continue\"}\n");
  EXPECT_EQ(to_line(StepAction::stop), "{\"action\":\"stop\"}\n");
}

TEST(Protocol, ParsesMessagesAndIgnoresUnknownKeys) {
  const WorkerMessage step =
      parse_message_line("lehr: {\"step\": 3, \"metrics\": {\"a\": 0.5}, \"new\": 1}\r");
  EXPECT_EQ(step.kind, WorkerMessage::Kind::step);
  EXPECT_EQ(step.step, 3);
  EXPECT_EQ(step.metrics["a"], 0.5);
  EXPECT_EQ(parse_message_line(R"(50%|###| lehr: {"done": true})").kind, WorkerMessage::Kind::done);
  EXPECT_EQ(parse_message_line(R"(lehr: {"error": "no data"})").error, "no data");
  EXPECT_FALSE(WorkerMessage::from_line(R"(lehr: {"hello": 1})"));
  EXPECT_FALSE(WorkerMessage::from_line("lehr: is a tuner"));
  EXPECT_FALSE(WorkerMessage::from_line("epoch 3"));
}

TEST(Protocol, ErrorIsNonFiniteOnlyWithThatCode) {
  WorkerMessage message{.kind = WorkerMessage::Kind::error, .error = "loss is NaN"};
  EXPECT_EQ(message.to_line(), "lehr: {\"error\":\"loss is NaN\",\"fatal\":false}\n");
  EXPECT_FALSE(parse_message_line(message.to_line()).is_non_finite);

  message.is_non_finite = true;
  EXPECT_THAT(message.to_line(), testing::HasSubstr(R"("code":"non_finite")"));
  EXPECT_TRUE(parse_message_line(message.to_line()).is_non_finite);

  EXPECT_FALSE(parse_message_line(R"(lehr: {"error": "e", "code": "other"})").is_non_finite);
  EXPECT_FALSE(parse_message_line(R"(lehr: {"error": "e", "code": 42})").is_non_finite);
}

TEST(Protocol, ParsesNanAndInfinityAsNull) {
  const WorkerMessage message = parse_message_line(
      R"(lehr: {"done": true, "metrics": {"a": NaN, "b": -Infinity, "c": "\" NaN"}})");
  EXPECT_EQ(dump_json(message.metrics), R"({"a":null,"b":null,"c":"\" NaN"})");
}

TEST(Protocol, UnwrapsOneElementArrays) {
  const WorkerMessage message =
      parse_message_line(R"(lehr: {"step": 1, "metrics": {"a": [[0.5]], "b": [1, 2]}})");
  EXPECT_EQ(dump_json(message.metrics), R"({"a":0.5,"b":[1,2]})");
}

TEST(Protocol, IgnoresEscapeSequencesAndProgressBars) {
  for (const char* line : {"\x1b[32mlehr:\x1b[0m {\"step\": \x1b[1m7\x1b[0m}\x1b[0m",
                           "\r 50%\r\x1b[Klehr: {\"step\": 7}\r 60%"})
    EXPECT_EQ(parse_message_line(line).step, 7);
}

TEST(Protocol, RejectsMalformedMessages) {
  EXPECT_THAT([] { WorkerMessage::from_line("lehr: {'step': 1}"); },
              throws_input_error("not valid JSON"));
  EXPECT_THAT([] { WorkerMessage::from_line(R"(lehr: {"step": 1, "metrics": 3})"); },
              throws_input_error("metrics: is 3"));
  EXPECT_THAT([] { WorkerMessage::from_line("lehr: {\"a\": " + std::string(500'000, '[')); },
              throws_input_error("nested too deeply"));
}

}  // namespace
}  // namespace lehr
