#include "studies/backend/output_parser.h"

#include "studies/backend/outcome.h"
#include "studies/backend/step_objective.h"
#include "studies/config/metric_text.h"
#include "tests/test_utils.h"

namespace lehr {
namespace {

Study make_result_study(const Json& result, const fs::path& working_directory = ".") {
  Json tree = Json::parse(R"({"name": "s", "objective": {"goal": "minimize"}, "command": ["p"],
                              "space": {"x": {"type": "int", "low": 0, "high": 9}}})");
  tree["result"] = result;
  return parse_study(tree, working_directory);
}

Outcome parse_output(const Json& result, std::string_view output) {
  const Study study = make_result_study(result);
  OutputParser parser(study, make_job(study, "out", {}, Json::object()));
  for (const std::string& line : split(output, '\n')) {
    std::optional<WorkerMessage> message = WorkerMessage::from_line(line);
    if (!message) message = parser.parse_line(line);
    if (message) parser.add_message(*message);
  }
  return make_outcome(study, parser.collect_final_metrics());
}

TEST(MetricText, ParsesOneElementArrays) {
  for (const char* text :
       {"[0.75]", "[[ 0.75 ]]", "(0.75,)", "[1] 0.75", "np.float64(0.75)", "tensor([0.7500])",
        "array([0.75], dtype=float32)", "tensor(0.75, device='cuda:0', grad_fn=<MeanBackward0>)",
        "tf.Tensor(0.75, shape=(), dtype=float32)", "Decimal('0.75')"}) {
    EXPECT_EQ(parse_metric(text), 0.75) << text;
    EXPECT_EQ(parse_captured_metric(text), 0.75) << text;
  }
  for (const char* text : {"tensor(0.75,", "tensor([0.75],", "[0.75],", "tensor(0.75)]", "0.75%"}) {
    EXPECT_EQ(parse_captured_metric(text), 0.75) << text;
    EXPECT_EQ(parse_metric(text), std::nullopt) << text;
  }
}

TEST(MetricText, RejectsLongerArraysAndOtherText) {
  for (const char* text : {"", "[]", "[0.75,", "[0.75", "[0.75 0.5]", "(0.75,", "(0.75, 0.5)",
                           "tensor([0.75,", "tensor([[0.75],", "exit(0)", "1,234", "None"}) {
    EXPECT_EQ(parse_captured_metric(text), std::nullopt) << text;
  }
}

TEST(OutputParser, ReadsLastDisplayedMatch) {
  for (const char* key : {"pattern", "steps"}) {
    for (const char* output :
         {"loss=\x1b[32m0.25\x1b[0m\r", "loss=0.25\n\rloss=0.9\r        \r",
          "loss=0.25\nloss=0.9\n\x1b[A\x1b[2K", "\r[loss=0.9]loss=0.25", "loss=?\nloss=[0.25]"}) {
      EXPECT_EQ(parse_output({{key, R"(loss=(\S+))"}}, output).value, 0.25) << output;
    }
  }
}

TEST(OutputParser, ReadsMatchFarFromEndOfOutput) {
  const Json result{{"pattern", R"(loss=(\S+))"}};
  EXPECT_EQ(parse_output(result, "loss=1\nloss=2 " + std::string(50'000, 'x')).value, 2);
  EXPECT_EQ(parse_output(result, "loss=2" + std::string(1000, '\n')).value, 2);
}

TEST(OutputParser, AnchorsPatternAfterUnterminatedProgressBar) {
  const char* output = "\r 50%|##  | 1/2 [00:01<00:01,  1.00it/s, loss=0.9]loss=0.25";
  EXPECT_EQ(parse_output({{"steps", R"(^loss=(\S+))"}}, output).value, 0.25);
}

TEST(OutputParser, CompletesNumberThatDigitPatternSplits) {
  const Json result{{"pattern", R"(loss\D*([\d.]+))"}};
  EXPECT_EQ(parse_output(result, "loss: 2.5e-05").value, 2.5e-05);
  EXPECT_EQ(parse_output(result, "loss: np.float64(0.25)").value, 0.25);
}

TEST(OutputParser, DistinguishesUnparsableTextFromNan) {
  const Json result{{"pattern", "loss=(.+)"}};
  const Outcome outcome = parse_output(result, "loss=[0.5 0.25]");
  EXPECT_EQ(outcome.code, OutcomeCode::invalid_output);
  EXPECT_THAT(outcome.message, testing::HasSubstr("'[0.5 0.25]'"));
  EXPECT_EQ(dump_json(outcome.metrics), R"({"value":null})");
  EXPECT_EQ(parse_output(result, "loss=tensor(nan)").code, OutcomeCode::non_finite);
  EXPECT_THAT([] { parse_output(nullptr, "1\ndone"); }, throws_input_error("'done'"));
}

TEST(OutputParser, KeepsLastValueOfEachStepMetric) {
  const Json result{{"steps", {{"value", R"(a=(\S+))"}, {"loss", R"(b=(\S+))"}}}};
  EXPECT_EQ(dump_json(parse_output(result, "a=1 b=2\na=3\nb=4").metrics),
            R"({"value":3.0,"loss":4.0})");
  EXPECT_THAT([&] { parse_output(result, "b=4"); }, throws_input_error("pattern of 'value'"));
  const char* messages = R"(lehr: {"step": 1, "metrics": {"value": 3}}
lehr: {"step": 2, "metrics": {"loss": 4}})";
  EXPECT_EQ(parse_output(nullptr, messages).value, 3);
}

TEST(StepObjective, DoesNotReadAuxiliaryMetricAsObjective) {
  StepObjective from_patterns(make_result_study({{"steps", {{"value", "(a)"}, {"loss", "(b)"}}}}));
  EXPECT_EQ(from_patterns.extract_value({{"loss", 1}}), std::nullopt);

  StepObjective from_messages(make_result_study(nullptr));
  EXPECT_EQ(from_messages.extract_value({{"loss", 1}}), 1);
  EXPECT_EQ(from_messages.extract_value({{"value", 2}}), 2);
  EXPECT_EQ(from_messages.extract_value({{"loss", 1}}), std::nullopt);
}

TEST(OutputParser, ReadsResultFileOnlyIfRunWroteIt) {
  const TemporaryDirectory directory;
  const Study study = make_result_study({{"file", "r"}}, directory.get_path());
  const Job job = make_job(study, "out", {}, Json::object());
  for (const char* text : {"0.75", "[0.75]", "tensor([0.75])", R"({"value": [[0.75]], "n": 3})",
                           R"({"score": "0.75"})"}) {
    const OutputParser parser(study, job);
    EXPECT_THAT([&] { parser.collect_final_metrics(); }, throws_input_error("did not write"));
    directory.write_file("r", text);
    EXPECT_EQ(make_outcome(study, parser.collect_final_metrics()).value, 0.75) << text;
  }
}

TEST(ShareResultFile, ComparesExpandedPaths) {
  const auto is_shared = [](const char* file, RunId first, RunId second) {
    const Study study = make_result_study({{"file", file}});
    return share_result_file(study, make_job(study, "out", first, Json::object()),
                             make_job(study, "out", second, Json::object()));
  };
  EXPECT_TRUE(is_shared("{seed}.json", {0, 1}, {1, 1}));
  EXPECT_FALSE(is_shared("{seed}.json", {0, 1}, {0, 2}));
  EXPECT_TRUE(is_shared("{trial}.json", {0, 1}, {0, 2}));
  EXPECT_FALSE(is_shared("{trial_dir}/r.json", {0, 1}, {0, 2}));
  EXPECT_TRUE(is_shared("{trial_dir}/../r.json", {0}, {1}));
}

}  // namespace
}  // namespace lehr
