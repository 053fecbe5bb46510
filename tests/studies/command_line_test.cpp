#include "studies/backend/command_line.h"

#include "tests/test_utils.h"

namespace lehr {
namespace {

/// Returns the expansion of `arguments` with the parameter `x`, for a script that contains
/// `source`.
StringList expand_for_script(const std::string& source, StringList arguments, const Json& x) {
  const TemporaryDirectory directory;
  directory.write_file("train.py", source);
  arguments.insert(arguments.begin(), "train.py");
  ProgramConfig program;
  program.arguments = arguments;
  program.argument_syntax =
      detect_argument_syntax(arguments, {{"train.py", ""}}, directory.get_path());
  const StringList line = make_command_line(program, {{"x", x}, {"inactive", nullptr}}, {{"x", x}});
  return {line.begin() + 1, line.end()};
}

TEST(CommandLine, WritesNegativeNumbersWithoutExponent) {
  EXPECT_EQ(expand_for_script("", {"--x", "{x}", "--x={x}"}, -2.5e-07),
            (StringList{"--x", "-0.00000025", "--x=-2.5e-07"}));
  EXPECT_EQ(expand_for_script("", {"--x", "{x...}"}, {-1e+16, 1e-05, -3}),
            (StringList{"--x", "-10000000000000000.0", "1e-05", "-3"}));
}

TEST(CommandLine, AttachesOptionLikeValueOnlyToOptionThatTakesValue) {
  const std::string source = R"py(
parser.add_argument("-s", "--suffix", help="unlike action='store_true' :)")
parser.add_argument('--verbose', action='store_true')
)py";
  EXPECT_EQ(expand_for_script(source, {"-s", "{x}", "--suffix", "{x}", "--x", "{x}"}, "-v"),
            (StringList{"-s=-v", "--suffix=-v", "--x=-v"}));
  EXPECT_EQ(expand_for_script(source, {"--verbose", "{x}", "--unknown", "{x}"}, "-v"),
            (StringList{"--verbose", "-v", "--unknown", "-v"}));
  EXPECT_EQ(expand_for_script(source, {"--x", "{x}"}, {-1, 2}), StringList{"--x=-1,2"});
}

TEST(CommandLine, WritesFalseAsEmptyStringForBoolType) {
  const std::string source = "p.add_argument('--a', type=bool)\np.add_argument('--b', type=parse)";
  EXPECT_EQ(expand_for_script(source, {"--a", "{x}", "--a={x}", "--b", "{x}"}, false),
            (StringList{"--a", "", "--a=", "--b", "false"}));
}

TEST(CommandLine, WritesOverridesInHydraGrammar) {
  const std::vector<std::pair<Json, std::string>> cases{{"adam", "adam"},
                                                        {"a,b", "'a,b'"},
                                                        {"007", "'007'"},
                                                        {"True", "'True'"},
                                                        {"", "''"},
                                                        {"{x}", "'{x}'"},
                                                        {"${a}", R"('\${a}')"},
                                                        {R"(it's\)", R"('it\'s\\')"},
                                                        {nullptr, "null"},
                                                        {Json::array({1, "b c"}), "[1,'b c']"},
                                                        {-1e-05, "-1e-05"},
                                                        {false, "false"}};
  for (const auto& [value, expected] : cases) {
    EXPECT_EQ(expand_for_script("import hydra", {"a.b={x}", "c={inactive}"}, value),
              StringList{"a.b=" + expected});
  }
  EXPECT_EQ(expand_for_script("", {"++a=run_{x}", "b=[{x}]"}, "1,2"),
            (StringList{"++a='run_1,2'", "b=[1,2]"}));
  EXPECT_EQ(expand_for_script("", {"a={x}"}, "1,2"), StringList{"a=1,2"});
}

TEST(CommandLine, WarnsAboutParametersThatCannotReachProgram) {
  const auto find_warnings = [](const StringList& command) {
    Json tree = Json::parse(R"({"name": "s", "objective": {"goal": "minimize"}, "space": {
        "mode": {"type": "choice", "values": ["a", "b"]},
        "x": {"type": "choice", "values": [1, null], "when": {"mode": "a"}}}})");
    tree["command"] = command;
    Study study = parse_study(tree, ".");
    study.program.argument_syntax = detect_argument_syntax(command, {}, ".");
    return find_parameter_warnings(study);
  };
  const auto has_warning = [](const char* text) {
    return testing::ElementsAre(testing::HasSubstr(text));
  };
  EXPECT_THAT(find_warnings({"p"}), has_warning("'x' has no placeholder"));
  EXPECT_THAT(find_warnings({"p", "{x?--x}"}), has_warning("'x' is never true"));
  EXPECT_THAT(find_warnings({"add_argument('--x', default=5)", "--x", "{x}"}),
              has_warning("'x' can be null"));
  for (const char* argument : {"{x}", "{config}", "echo $LEHR_PARAMS"})
    EXPECT_THAT(find_warnings({"p", argument}), testing::IsEmpty());
}

}  // namespace
}  // namespace lehr
