#include "studies/config/config_file.h"

#include "studies/config/study_file.h"
#include "studies/config/yaml_writer.h"
#include "tests/test_utils.h"

namespace lehr {
namespace {

ConfigFile load_config_template(const std::string& text, const std::string& name = "base.yaml") {
  const TemporaryDirectory directory;
  directory.write_file(name, text);
  return {Field(Json(name), "config"), directory.get_path()};
}

std::string fill_template(const std::string& text, const std::string& params,
                          const std::string& name = "base.yaml") {
  return load_config_template(text, name).format_contents(Json::parse(params));
}

TEST(ConfigTemplate, KeepsEveryByteOutsideTunedValues) {
  const std::string prefix =
      "%YAML 1.1\r\n---\r\n# caf\u00e9 \U0001f600\r\n\"no\": [no, 007, 1e-05, '1', ~]\r\n1: a\r\n"
      "\"1\": !!python/tuple [1, 2]\r\n? [a, b]\r\n: c\r\nnote: |+\r\n  \u00e4\r\n\r\nrate: ";
  const std::string suffix = "  # tuned\r\nid: 123456789012345678901234567890\r\n";
  EXPECT_EQ(fill_template(prefix + "0.5" + suffix, R"({"rate": 1e-5})"),
            prefix + "1.0e-05" + suffix);
}

TEST(ConfigTemplate, AcceptsTabsOnBlankAndCommentLines) {
  const std::string prefix = "a: 1\n\t\nb: |\n  text\n\t\t# caf\u00e9\nx: ";
  EXPECT_EQ(fill_template(prefix + "1\n\t", R"({"x": 7})"), prefix + "7\n\t");
}

TEST(ConfigTemplate, ReplacesValuesOfEveryStyle) {
  const std::map<std::string, std::string> expected_by_template{
      {"x:\ny: 1\n", "x: 7\ny: 1\n"},
      {"x: # unset\ny: 1\n", "x: 7 # unset\ny: 1\n"},
      {"{\"x\":1,y: 2}", "{\"x\": 7,y: 2}"},
      {"x: >-\n  a\n  b\n\n# c\ny: 1\n", "x: 7\n\n# c\ny: 1\n"},
      {"x: 'a\n  b'\ny: 1\n", "x: 7\ny: 1\n"},
      {"x:\n- 1\n- 2\ny: 1\n", "x:\n 7\ny: 1\n"},
      {"x:\n  a: 1\n  b: [2]\n# c\ny: 1\n", "x:\n  7\n# c\ny: 1\n"},
      {"x: [a: 1]\ny: 1\n", "x: 7\ny: 1\n"},
      {"x: !!str 1\n", "x: 7\n"},
      {"x: !!float 1\n", "x: !!float 7\n"},
      {"x: !scale &a 1\n", "x: &a !scale 7\n"}};
  for (const auto& [text, expected] : expected_by_template)
    EXPECT_EQ(fill_template(text, R"({"x": 7})"), expected);
}

TEST(ConfigTemplate, AliasFollowsTunedAnchorUnlessItIsTunedItself) {
  const std::string text = "a: &w 777\nb: *w\nc: *w\n";
  EXPECT_EQ(fill_template(text, R"({"a": 1, "c": 3})"), "a: &w 1\nb: *w\nc: 3\n");
  EXPECT_EQ(fill_template(text, R"({"b": 2})"), "a: &w 777\nb: 2\nc: *w\n");
}

TEST(ConfigTemplate, KeyBelowAliasChangesOnlyThatCopy) {
  const std::string rest = "\n  depth: 2\n  flag: no\n  'on': a, b\n  none:\n";
  EXPECT_EQ(fill_template("enc: &e\n  width: 1" + rest + "dec: *e\n",
                          R"({"dec.depth": 9, "enc.width": 8})"),
            "enc: &e\n  width: 8" + rest +
                "dec: {width: 8, depth: 9, flag: no, \"on\": \"a, b\", none: null}\n");
}

TEST(ConfigTemplate, MergedKeyIsTunedWhereItTakesEffect) {
  const std::string bases = "a: &a {x: 1}\nb: &b {x: 2, y: 3, z: 4}\n";
  EXPECT_EQ(fill_template(bases + "c:\n  <<: [*a, *b]\n  z: 5\n", R"({"c.x": 7, "c.z": 9})"),
            bases + "c:\n  <<: [{x: 7}, *b]\n  z: 9\n");
}

TEST(ConfigTemplate, AliasIntoReplacedCollectionKeepsItsValue) {
  EXPECT_EQ(fill_template("k: [&first 3, *first]\nn: *first\n", R"({"k": [5, 7]})"),
            "k: [5, 7]\nn: 3\n");
}

TEST(ConfigTemplate, FindsDottedKeysAndListIndices) {
  const ConfigFile config = load_config_template("a.b: {c: 1}\nlayers:\n- {n: 1}\n- {n: 2}\n");
  EXPECT_EQ(config.format_contents({{"a.b.c", "no"}, {"layers.1.n", 5}}),
            "a.b: {c: \"no\"}\nlayers:\n- {n: 1}\n- {n: 5}\n");
  for (const char* name : {"a", "a.b.d", "layers.2.n", "layers.n", ""})
    EXPECT_FALSE(config.has_key(name)) << name;
}

TEST(ConfigTemplate, ParameterInsideAnotherIsNeverDropped) {
  EXPECT_EQ(fill_template("a: {b: 1}", R"({"a.b": 2, "a": {"c": 3}})"), "a: {c: 3, b: 2}");
  EXPECT_THAT([] { fill_template("a: {b: 1}", R"({"a.b": 2, "a": 3})"); },
              throws_input_error("'a.b' cannot be set"));
  EXPECT_EQ(Json::parse(ConfigFile().format_contents({{"a.b", 2}, {"a", nullptr}})),
            Json({{"a", nullptr}, {"a.b", 2}}));
}

TEST(ConfigTemplate, JsonKeepsNumbersAndEscapesVerbatim) {
  const std::string prefix =
      "{\n\t\"id\": 123456789012345678901234567890, \"p\": 0.10000000000000000000001,\n"
      R"("s": "\ud83d\ude00\"}", "<<": 1E2, "o": {"\u0078":)";
  EXPECT_EQ(fill_template(prefix + "[1, {}]}}", R"({"o.x": 9007199254740993})", "base.json"),
            prefix + "9007199254740993}}");
}

TEST(ConfigTemplate, RejectsInvalidSyntaxWithItsLine) {
  const std::map<std::string, std::string> message_by_text{
      {"x: 1\ndata: '90s\nepochs: 3\n", "base.yaml:2: not valid YAML"},
      {"x: 1\ndata: '90s\nepochs: 3 # the users'\n", "base.yaml:2: not valid YAML: a quote"},
      {"x: 1\ny: \"a\" b\n", "base.yaml:2: not valid YAML"},
      {"x: 1\ny: [1, 2]]\n", "base.yaml:2: not valid YAML"},
      {"x: 1\ny\n", "base.yaml:2: not valid YAML"},
      {"x: 1\ny: *z\n", "base.yaml:2: not valid YAML"},
      {"x: 1\n<<: 2\n", "base.yaml:2: not valid YAML"},
      {"x: 1\n'x': 2\n", "base.yaml:2: x: duplicate key"},
      {"x: 1\n---\ny: 2\n", "base.yaml:3: expected one YAML document"},
      {"- x\n", "document that is a map"}};
  for (const auto& [text, message] : message_by_text)
    EXPECT_THAT([&] { load_config_template(text); }, throws_input_error(message)) << text;
  EXPECT_THAT([] { load_config_template("{\"x\": 1,\n}", "base.json"); },
              throws_input_error("base.json:2: not valid JSON"));
}

TEST(YamlWriter, OutputReadsBackAsTheSameTree) {
  const Json tree = Json::parse(R"({"no": "no", "007": ["007", 1e-5, 1e20, 18446744073709551615],
      "<<": {"a b": [{"c": null}, []], "": {}}, "text": "a\u007f\u0085\u2028\n\t\"\u00e9"})");
  const std::string text = to_yaml(tree);
  EXPECT_EQ(dump_json(StudyFile::from_text("tree", text).get_tree()), dump_json(tree));
  EXPECT_THAT(text, testing::StartsWith("\"no\": \"no\"\n\"007\": [\"007\", 1.0e-05, 1.0e+20, "));
}

}  // namespace
}  // namespace lehr
