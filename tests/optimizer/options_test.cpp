// Tests of the `optimizer` section's parser.
#include "optimizer/options.h"

#include "base/enum_names.h"
#include "tests/test_utils.h"

namespace lehr {
namespace {

using testing::ElementsAre;

OptimizerOptions parse_options(const std::string& text) {
  return OptimizerOptions::parse(Field(Json::parse(text), "optimizer"));
}

// Study files and stored study definitions contain these names.
TEST(OptimizerOptions, EnumeratorNamesEqualStoredNames) {
  EXPECT_THAT(get_enum_names<OptimizerOptions::Kind>(),
              ElementsAre("anneal", "classic", "random", "grid"));
  EXPECT_THAT(get_enum_names<AnnealComponent>(),
              ElementsAre("metropolis", "restarts", "model", "additive", "warp", "doubt",
                          "refinement", "pending", "forecasts", "cost", "feasibility",
                          "trust_region", "neighbors", "repeats"));
}

TEST(OptimizerOptions, SectionRoundTripsThroughJson) {
  for (const char* text : {R"({"kind": "anneal", "without": ["doubt", "cost"]})",
                           R"({"kind": "classic", "temperature": 2.5, "cooling": 0.5})",
                           R"({"kind": "random"})", R"({"kind": "grid", "points": 7})"}) {
    EXPECT_EQ(parse_options(text).to_json(), Json::parse(text));
  }
}

TEST(OptimizerOptions, OutOfRangeValueErrorNamesKeyValueAndRange) {
  EXPECT_THAT([] { parse_options(R"({"kind": "classic", "temperature": 0})"); },
              throws_input_error("optimizer.temperature: is 0, but must be above 0"));
  EXPECT_THAT([] { parse_options(R"({"kind": "classic", "cooling": 1.5})"); },
              throws_input_error("optimizer.cooling: is 1.5, but must be above 0 and at most 1"));
}

}  // namespace
}  // namespace lehr
