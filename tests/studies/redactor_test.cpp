#include "studies/store/redactor.h"

#include <gmock/gmock.h>

#include "studies/store/environment_history.h"

namespace lehr {
namespace {

std::string redact_variable(const std::string& name, const Json& value, const std::string& text) {
  return Redactor(Json{{"env", {{name, value}}}}).redact_text(text);
}

TEST(Redactor, ReplacesRawAndEscapedValues) {
  const std::string value = "a\"b c/é'%41\\";
  for (const char* form :
       {"a\"b c/é'%41\\", R"(a\"b c\/\u00e9'%41\\)", R"(a\\\"b c/\\u00e9'%41\\\\)",
        "a%22b%20c/%C3%A9%27%2541%5C", "a%22b+c%2f%c3%a9%27%2541%5c", R"(a"b c/é'\''%41\)",
        "a\"b \x1b[31mc/é'%41\\"}) {
    EXPECT_EQ(redact_variable("SERVICE", value, std::string("got ") + form + "x"),
              "got [redacted SERVICE]x")
        << form;
  }
}

TEST(Redactor, ReplacesTruncatedValues) {
  const std::string value = "q7Zk29xLw04Rt8Vb";
  const std::string padding(300, '.');
  EXPECT_EQ(redact_variable("SERVICE", value, padding + "q7Zk2"), padding + "[redacted SERVICE]");
  EXPECT_EQ(redact_variable("SERVICE", value, "Rt8Vb" + padding), "[redacted SERVICE]" + padding);
  EXPECT_EQ(redact_variable("SERVICE", value, "'q7Zk2...'"), "'[redacted SERVICE]...'");
  EXPECT_EQ(redact_variable("API_KEY", value, "<29xLw04R>"), "<[redacted API_KEY]>");
}

TEST(Redactor, ReplacesPartsOfCompositeValues) {
  EXPECT_EQ(redact_variable("DATABASE", "pg://me:s3cr3t@db/{trial}", "trial 7: bad s3cr3t"),
            "trial 7: bad [redacted DATABASE]");
  EXPECT_EQ(redact_variable("RUN", "bluebird{trial}", "bluebird7"), "[redacted RUN]7");
  EXPECT_EQ(redact_variable("PEM", "first line\nzX81kq\n", "zX81kq"), "[redacted PEM]");
  EXPECT_EQ(redact_variable("PIN", 4711, "pin=4711"), "pin=[redacted PIN]");
}

TEST(Redactor, KeepsCommonValuesAndUnrelatedText) {
  const Redactor redactor(Json::parse(R"({"env": {
    "OMP_NUM_THREADS": 1, "DEVICE": "cuda", "TOKENIZERS_PARALLELISM": false, "MAX_TOKENS": 4096,
    "RATE": "{rate}", "MODE": "train", "DATA": "/home/user/project/data"}})"));
  const std::string text = "status 1: cuda is false at 4096, training /home/user/project/main.py";
  EXPECT_EQ(redactor.redact_text(text), text);
  EXPECT_EQ(redactor.redact_text("train /home/user/project/data/1"),
            "[redacted MODE] [redacted DATA]/1");
}

TEST(Redactor, ReducesStoredEnvironmentChangeToItsName) {
  EXPECT_EQ(redact_change(R"(env.A: was "abc", is now "def")", {}), "env.A has changed");
  EXPECT_EQ(redact_change(R"(env: was absent, is now {"A":"abc"})", {}), "env has changed");
  EXPECT_EQ(redact_change("space.x.high: was 1, is now 2", {}), "space.x.high: was 1, is now 2");
}

}  // namespace
}  // namespace lehr
