#include "studies/config/study_file.h"

#include <fmt/format.h>

#include "studies/config/placeholders.h"
#include "studies/config/study.h"
#include "tests/test_utils.h"

namespace lehr {
namespace {

constexpr const char* kCommandStudyYaml = R"(name: 1.10
objective: {goal: minimize}
space:
  rate: {type: float, low: 1e-4, high: 1e-1, log: yes}
  mode: {type: choice, values: [no, "007", 007, "1", true, 2.50]}
command: [prog, 1e-3, 007, "{rate}"]
)";

StudyFile load_yaml_file(const std::string& text) {
  return StudyFile(TemporaryDirectory().write_file("study.yaml", text));
}

Study parse_with_overrides(const StringList& assignments) {
  StudyFile file = load_yaml_file(kCommandStudyYaml);
  file.apply_override("space.mode=null", "--set");
  for (const std::string& assignment : assignments) file.apply_override(assignment, "--set");
  return parse_study(file.get_tree(), ".");
}

TEST(StudyFile, ConvertsOnlyPlainNumbersAndBooleans) {
  const Json tree = load_yaml_file(kCommandStudyYaml).get_tree();
  EXPECT_EQ(tree["space"]["rate"]["low"], 1e-4);
  EXPECT_EQ(dump_json(tree["space"]["mode"]["values"]), R"(["no","007","007","1",true,2.5])");
  EXPECT_EQ(tree["command"], Json({"prog", "1e-3", "007", "{rate}"}));
  EXPECT_EQ(tree["name"], "1.10");
}

TEST(StudyFile, AcceptsByteOrderMarkAndAnyLineEnding) {
  const Json expected = load_yaml_file(kCommandStudyYaml).get_tree();
  const StringList lines = split(kCommandStudyYaml, '\n');
  EXPECT_EQ(load_yaml_file("\xef\xbb\xbf" + join(lines, "\r\n")).get_tree(), expected);
  EXPECT_EQ(load_yaml_file(join(lines, "\r")).get_tree(), expected);
}

TEST(StudyFile, RejectsInvalidYaml) {
  const std::map<std::string, std::string> message_by_text{
      {"a:\n\tb: 1\n", "indent with spaces"},
      {"name: a\n# caf\xe9\n", "study.yaml:2: this is not UTF-8"},
      {"a: 1\nb: 2\na: 3\n", "study.yaml:3: a: duplicate key"},
      {"a: 1\nb: [2\n", "not valid YAML"},
      {"", "one YAML document"}};
  for (const auto& [text, message] : message_by_text)
    EXPECT_THAT([&] { load_yaml_file(text); }, throws_input_error(message));
}

TEST(StudyFile, RejectsUnclosedQuoteButAcceptsMultilineString) {
  for (const char* text : {"env:\n  A: \"a\nseed: 1\n", "env:\n  A: \"a\n  B: b\"\n"})
    EXPECT_THAT([&] { load_yaml_file(text); }, throws_input_error("study.yaml:2: not valid YAML"));
  EXPECT_EQ(load_yaml_file("env:\n  A: \"a\n\n   b\"\n").get_tree()["env"]["A"], "a\nb");
}

TEST(StudyFile, AppliesMergeKeysAndStandardTags) {
  const Json tree =
      load_yaml_file("a: &a {x: !!str 1, y: 2}\nb: {y: !!float '3', <<: *a}").get_tree();
  EXPECT_EQ(dump_json(tree["b"]), R"({"y":3.0,"x":"1"})");
  EXPECT_THAT([] { load_yaml_file("a: !include b"); }, throws_input_error("unknown YAML tag"));
}

TEST(StudyFile, IntegersAreExactTo64Bits) {
  const std::string values = "[-9223372036854775808,9007199254740993,18446744073709551615]";
  StudyFile file = load_yaml_file("a: " + values);
  file.apply_override("b=" + values, "--set");
  EXPECT_EQ(dump_json(file.get_tree()["a"]), values);
  EXPECT_EQ(dump_json(file.get_tree()["b"]), values);
  const std::vector<Field> items = Field(file.get_tree())["a"].get_items();
  EXPECT_EQ(items[1].as_integer(0, INT64_MAX), 9007199254740993);
  EXPECT_EQ(Field(Json("9007199254740993")).as_integer(0, INT64_MAX), 9007199254740993);
  EXPECT_THAT([&] { items[1].as_integer(); }, throws_input_error("at most 9007199254740992"));
  EXPECT_THAT([&] { items[2].as_integer(-1, INT64_MAX); }, throws_input_error("at most"));
  EXPECT_THAT([&] { file.apply_override("space.x.values=[18446744073709551616]", "--set"); },
              throws_input_error("exceeds 64 bits"));
}

TEST(StudyFile, NamesNestingLimitAtAnyDepth) {
  for (const std::size_t depth : {33, 5000}) {
    EXPECT_THAT([&] { load_yaml_file("a: " + std::string(depth, '[') + std::string(depth, ']')); },
                throws_input_error("32 levels of nesting"));
  }
}

TEST(StudyFile, ErrorsReportLineOrOption) {
  StudyFile file = load_yaml_file(kCommandStudyYaml);
  EXPECT_THAT(file.format_error(FieldError("space.mode.values[2]", "bad")),
              testing::EndsWith("study.yaml:5: space.mode.values[2]: bad"));
  EXPECT_THAT(file.format_error(FieldError("space.rate.step", "bad")),
              testing::HasSubstr("study.yaml:4: "));
  file.apply_override("space.rate={type: int}", "--set");
  EXPECT_EQ(file.format_error(FieldError("space.rate.low", "bad")), "--set: space.rate.low: bad");
}

TEST(StudyFile, DetectsOverrideEvenIfOptionStartsWithFileName) {
  StudyFile file = StudyFile::from_text("-", "name: a\nwarm_start: b\n");
  file.apply_override("warm_start=c", "--set");
  EXPECT_TRUE(file.is_overridden("warm_start"));
  EXPECT_FALSE(file.is_overridden("name"));
  EXPECT_FALSE(file.is_overridden("seed"));
  EXPECT_EQ(file.get_location("name").line, 1);
}

TEST(StudyFile, RejectsExponentialAndRecursiveAliases) {
  std::string text = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 30; ++i) text += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT([&] { load_yaml_file(text); }, throws_input_error("too large"));
  EXPECT_THAT([] { load_yaml_file("a: &a [*a]"); }, throws_input_error("too large"));
}

TEST(ParseStudy, ParsesDurationsWithUnits) {
  const std::map<std::string, double> seconds_by_text{
      {"90", 90},      {"90s", 90},         {"10m", 600},   {"10 min", 600},
      {"1h30m", 5400}, {"1.5 hours", 5400}, {"2d", 172800}, {"500ms", 0.5}};
  for (const auto& [text, seconds] : seconds_by_text) {
    const Budget budget = parse_with_overrides({"budget.time=" + text}).budget;
    EXPECT_EQ(budget.max_seconds, seconds) << text;
    EXPECT_FALSE(budget.max_trials);
  }
  for (const std::string text : {"soon", "0", "-5m", "10 months", "1:30"}) {
    EXPECT_THAT([&] { parse_with_overrides({"budget.time=" + text}); },
                throws_input_error("such as 90s"))
        << text;
  }
}

TEST(ParseStudy, RejectsInvalidSettingsWithSpecificMessages) {
  const std::map<std::string, std::string> message_by_assignment{
      {"objective=null", "objective.goal: is missing"},
      {"wrokers=2", "did you mean 'workers'?"},
      {"workers=0", "at least 1"},
      {"worker=[a]", "exactly one of trainer, command and worker"},
      {"command=python train.py", "must be a list"},
      {"command=[a, {rate}]", "a placeholder must be quoted"},
      {"command=[a, '--lr={rat}']", "did you mean 'rate'?"},
      {"name=../up", "without '/'"},
      {"optimizer.cooling=0.9", "optimizer.cooling: unknown key"}};
  for (const auto& [assignment, message] : message_by_assignment)
    EXPECT_THAT([&] { parse_with_overrides({assignment}); }, throws_input_error(message));
}

TEST(ParseStudy, DefinitionRoundTrips) {
  const Json definition =
      parse_with_overrides({"optimizer=classic", "confirm=true", "budget.time=1m"}).definition;
  EXPECT_EQ(parse_study(definition, ".").definition, definition);
}

TEST(ExpandPlaceholders, KeepsFullPrecisionAndDoesNotExpandRecursively) {
  const Json values{{"x", 0.1 + 0.2}, {"name", "a {x} $(b)"}, {"k", {3, 5}}};
  EXPECT_EQ(expand_placeholders({"p", "{x}", "--name={name}", "{k}", "{ print {x} }"}, values),
            (StringList{"p", "0.30000000000000004", "--name=a {x} $(b)", "3,5",
                        "{ print 0.30000000000000004 }"}));
}

TEST(ExpandPlaceholders, OmitsInactiveParameterAndItsOption) {
  const Json values{{"off", nullptr}};
  EXPECT_EQ(expand_placeholders({"p", "--off", "{off}", "-v", "--also={off}", "last"}, values),
            (StringList{"p", "-v", "last"}));
}

}  // namespace
}  // namespace lehr
