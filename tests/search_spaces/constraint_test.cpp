// Tests of the constraint expression parser and evaluator.
#include "search_spaces/constraint.h"

#include "tests/test_utils.h"

namespace lehr {
namespace {

bool evaluate_constraint(const std::string& expression) {
  const Json params{{"a", 2},       {"b", 0.5},       {"solver", "sgd"},
                    {"flag", true}, {"k", {7, 5, 3}}, {"depth", nullptr}};
  return Constraint(Field(Json(expression), "constraints"),
                    {"a", "b", "solver", "flag", "k", "depth", "inactive"})
      .is_satisfied(params);
}

TEST(Constraint, OperatorsHaveStandardPrecedence) {
  for (const std::string expression :
       {"1 + a * 3 == 7", "(1 + a) * 3 == 9", "8 - a - 1 == 5", "8 / a / 2 == 2", "-a ^ 2 == -4",
        "2 ^ 3 ^ 2 == 512", "7 % a == 1", "1e-1 < b <= .5", "solver == 'sgd' and flag",
        "a == 1 and a == 3 or a == 2", "len(k) == 3", "sum(k) == 15", "min(k) == 3",
        "max(a, b, 1) == 2", "abs(b - a) == 1.5", "k[0] > k[1]", "k[-1] == 3", "flag != false",
        "not a > 2"}) {
    EXPECT_TRUE(evaluate_constraint(expression)) << expression;
    EXPECT_FALSE(evaluate_constraint("not (" + expression + ")")) << expression;
  }
  EXPECT_FALSE(evaluate_constraint("1 < a < 2"));
}

TEST(Constraint, InactiveOperandCountsAsSatisfied) {
  EXPECT_TRUE(evaluate_constraint("inactive > 1"));
  EXPECT_TRUE(evaluate_constraint("not inactive > 1"));
  EXPECT_TRUE(evaluate_constraint("k[3] > 100"));
  EXPECT_FALSE(evaluate_constraint("inactive > 1 and a > 5"));
}

void expect_true_and_negation_false(const StringList& expressions) {
  for (const std::string& expression : expressions) {
    EXPECT_TRUE(evaluate_constraint(expression)) << expression;
    EXPECT_FALSE(evaluate_constraint("not (" + expression + ")")) << expression;
  }
}

TEST(Constraint, LogicalOperatorsAndChainsShortCircuit) {
  expect_true_and_negation_false({"solver == 'sgd' or solver <= 8",
                                  "not (solver != 'sgd' and solver <= 8)", "not 3 < a < solver"});
}

TEST(Constraint, RoundingErrorsDoNotAffectComparisons) {
  expect_true_and_negation_false(
      {"0.1 + 0.2 <= 0.3", "0.1 + 0.2 == 0.3", "not 0.1 + 0.2 > 0.3", "not 0.7 + 0.1 < 0.8",
       "0.1 + 0.2 - 0.3 == 0", "0.3 % 0.1 == 0", "1 / 49 * 49 >= 1", "k[0.3 / 0.1 - 1] == 3",
       "0.1 ^ 3 == 1e-3", "10 ^ 30 == 1e30", "1e-20 < 2e-20", "1e-300 > 0", "1.00000000001 > 1"});
}

TEST(Constraint, IntegerArithmeticIsExactTo64Bits) {
  expect_true_and_negation_false({"9007199254740993 > 9007199254740992",
                                  "18446744073709551615 % 2 == 1",
                                  "9223372036854775807 - a == 9223372036854775805"});
}

TEST(Constraint, NullIsComparableButHasNoOrder) {
  expect_true_and_negation_false({"depth == null", "depth != 5", "a != null"});
  EXPECT_TRUE(evaluate_constraint("depth > 5"));
  EXPECT_TRUE(evaluate_constraint("depth + 1 <= 5"));
}

TEST(Constraint, InvalidExpressionErrorNamesCause) {
  EXPECT_THAT([] { evaluate_constraint("a = 2"); }, throws_input_error("to compare, write =="));
  EXPECT_THAT([] { evaluate_constraint("solvr == 1"); },
              throws_input_error("did you mean 'solver'?"));
  EXPECT_THAT([] { evaluate_constraint("(a > "); },
              throws_input_error("unexpected end of the constraint expression"));
  EXPECT_THAT([] { evaluate_constraint("solver + 1 > 0"); },
              throws_input_error("\"sgd\" is not a number"));
  EXPECT_THAT([] { evaluate_constraint("a + 1"); }, throws_input_error("is not a boolean"));
  EXPECT_THAT([] { evaluate_constraint(std::string(100'000, '(')); },
              throws_input_error("has 100000 characters; the limit is 1000"));
}

}  // namespace
}  // namespace lehr
