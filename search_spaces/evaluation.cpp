#include "search_spaces/evaluation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "base/error.h"

namespace lehr {
namespace {

using Operator = Expression::Operator;
using ValueKind = ExpressionValue::Kind;

/// std::nullopt gives an unknown value.
ExpressionValue make_boolean(std::optional<bool> value) {
  return value ? ExpressionValue{ValueKind::boolean, *value} : ExpressionValue{ValueKind::unknown};
}

std::string format_operand(const ExpressionValue& value) {
  if (value.kind == ValueKind::other) return dump_json(*value.other);
  if (value.kind == ValueKind::boolean) return fmt::to_string(value.is_true);
  if (value.kind == ValueKind::number) return fmt::to_string(static_cast<double>(value.number.low));
  StringList texts;
  for (const ExpressionValue& item : value.items) texts.push_back(format_operand(item));
  return "[" + join(texts, ",") + "]";
}

const NumericInterval& as_number(const ExpressionValue& value) {
  if (value.kind != ValueKind::number) throw InputError(format_operand(value) + " is not a number");
  return value.number;
}

const std::vector<ExpressionValue>& as_list(const ExpressionValue& value) {
  if (value.kind != ValueKind::list) throw InputError(format_operand(value) + " is not a list");
  return value.items;
}

bool is_missing_or_null(const ExpressionValue& value) {
  return value.kind == ValueKind::missing ||
         (value.kind == ValueKind::other && value.other->is_null());
}

bool is_unknown(const ExpressionValue& value) { return value.kind == ValueKind::unknown; }

ExpressionValue evaluate_logical_operator(const Expression& expression,
                                          const ParameterLookup& lookup) {
  const bool deciding_value = expression.op == Operator::disjunction;
  ExpressionValue left = evaluate_predicate(*expression.operands[0], lookup);
  if (left.is_boolean(deciding_value)) return left;
  ExpressionValue right = evaluate_predicate(*expression.operands[1], lookup);
  if (right.is_boolean(deciding_value) || left.kind == ValueKind::boolean || is_unknown(right))
    return right;
  return left;
}

std::optional<bool> are_values_equal(const ExpressionValue& a, const ExpressionValue& b) {
  if (is_unknown(a) || is_unknown(b)) return std::nullopt;
  if (a.kind != b.kind || a.items.size() != b.items.size()) return false;
  if (a.kind == ValueKind::number) return compare_intervals(Operator::equal, a.number, b.number);
  if (a.kind == ValueKind::other) return *a.other == *b.other;
  std::optional<bool> result = a.is_true == b.is_true;
  for (std::size_t i = 0; i < a.items.size() && result != false; ++i) {
    const std::optional<bool> is_equal = are_values_equal(a.items[i], b.items[i]);
    if (is_equal != true) result = is_equal;
  }
  return result;
}

/// A negative index counts from the end. The item is missing if the index is out of range.
ExpressionValue get_item(const std::vector<ExpressionValue>& items, const NumericInterval& index) {
  if (!index.is_single_number()) return {ValueKind::unknown};
  const auto size = static_cast<long double>(items.size());
  long double offset = std::floor(index.low + index.error);
  if (offset < 0) offset += size;
  return offset >= 0 && offset < size ? items[static_cast<std::size_t>(offset)] : ExpressionValue();
}

ExpressionValue apply_binary_operator(Operator op, const ExpressionValue& left,
                                      const ExpressionValue& right) {
  if (left.kind == ValueKind::missing || right.kind == ValueKind::missing) return {};
  if (op == Operator::equal) return make_boolean(are_values_equal(left, right));
  if (is_missing_or_null(left) || is_missing_or_null(right)) return {};
  if (is_unknown(left) || is_unknown(right)) return {ValueKind::unknown};
  if (op == Operator::index) return get_item(as_list(left), as_number(right));
  const NumericInterval& a = as_number(left);
  const NumericInterval& b = as_number(right);
  if (op == Operator::less || op == Operator::less_equal)
    return make_boolean(compare_intervals(op, a, b));
  const std::optional<NumericInterval> result = apply_arithmetic(op, a, b);
  return result ? ExpressionValue::from_number(*result) : ExpressionValue{ValueKind::unknown};
}

ExpressionValue call_function(Operator function, const std::vector<ExpressionValue>& arguments) {
  if (std::ranges::any_of(arguments, is_missing_or_null)) return {};
  if (std::ranges::any_of(arguments, is_unknown)) return {ValueKind::unknown};
  if (function == Operator::abs)
    return ExpressionValue::from_number(compute_absolute_value(as_number(arguments[0])));
  if (function == Operator::len) return ExpressionValue::from_json(as_list(arguments[0]).size());
  const std::span items(arguments.size() == 1 ? as_list(arguments[0]) : arguments);
  if (items.empty())
    return function == Operator::sum ? ExpressionValue::from_number({}) : ExpressionValue();
  const Operator op = function == Operator::sum ? Operator::add : function;
  ExpressionValue result = apply_binary_operator(Operator::add, items[0], {ValueKind::number});
  for (const ExpressionValue& item : items.subspan(1))
    result = apply_binary_operator(op, result, item);
  return result;
}

}  // namespace

ExpressionValue ExpressionValue::from_json(const Json& json) {
  if (json.is_number()) return from_number(NumericInterval::from_json(json));
  if (json.is_boolean()) return make_boolean(json.get<bool>());
  if (!json.is_array()) return {.kind = Kind::other, .other = &json};
  ExpressionValue list{Kind::list};
  for (const Json& item : json) list.items.push_back(from_json(item));
  return list;
}

ExpressionValue evaluate_expression(const Expression& expression, const ParameterLookup& lookup) {
  const std::vector<ExpressionPointer>& operands = expression.operands;
  switch (expression.op) {
    case Operator::constant: return ExpressionValue::from_json(expression.constant);
    case Operator::parameter: return lookup(expression.parameter_index);
    case Operator::negation: {
      ExpressionValue value = evaluate_predicate(*operands[0], lookup);
      value.is_true = !value.is_true;
      return value;
    }
    case Operator::conjunction:
    case Operator::disjunction: return evaluate_logical_operator(expression, lookup);
    case Operator::len:
    case Operator::sum:
    case Operator::min:
    case Operator::max:
    case Operator::abs: {
      std::vector<ExpressionValue> arguments;
      arguments.reserve(operands.size());
      for (const ExpressionPointer& operand : operands)
        arguments.push_back(evaluate_expression(*operand, lookup));
      return call_function(expression.op, arguments);
    }
    default: {
      const ExpressionValue left = evaluate_expression(*operands[0], lookup);
      return apply_binary_operator(expression.op, left, evaluate_expression(*operands[1], lookup));
    }
  }
}

ExpressionValue evaluate_predicate(const Expression& expression, const ParameterLookup& lookup) {
  ExpressionValue value = evaluate_expression(expression, lookup);
  if (is_missing_or_null(value)) return {};
  if (value.kind != ValueKind::boolean && !is_unknown(value))
    throw InputError(format_operand(value) + " is not a boolean; expected a comparison");
  return value;
}

}  // namespace lehr
