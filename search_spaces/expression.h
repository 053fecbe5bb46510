// The syntax tree of a constraint, and its parser.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/text.h"

namespace lehr {

struct Expression;
using ExpressionPointer = std::shared_ptr<const Expression>;

/// `a > b` is stored as `b < a`, `a != b` as `not a == b`, `-a` as `0 - a`, and `a < b < c` as
/// `a < b and b < c`.
struct Expression {
  enum class Operator : std::uint8_t {
    constant,
    parameter,
    negation,
    conjunction,
    disjunction,
    less,
    less_equal,
    equal,
    add,
    subtract,
    multiply,
    divide,
    modulo,
    power,
    index,
    len,
    sum,
    min,
    max,
    abs
  };

  Operator op = Operator::constant;
  std::vector<ExpressionPointer> operands;
  Json constant;                    ///< Only for Operator::constant.
  std::size_t parameter_index = 0;  ///< Only for Operator::parameter.
};

struct ParsedExpression {
  ExpressionPointer root;
  std::set<std::size_t> parameter_indices;  ///< The parameters that the expression refers to.
};

/// Parameters are identified by their index in `parameter_names`. Throws InputError on a syntax
/// error or an unknown name.
ParsedExpression parse_expression(const std::string& text, const StringList& parameter_names);

}  // namespace lehr
