#include "search_spaces/expression.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <regex>
#include <utility>

#include "base/error.h"

namespace lehr {
namespace {

/// A recursive-descent parser.
class ExpressionParser {
 public:
  ExpressionParser(const std::string& text, const StringList& parameter_names)
      : parameter_names_(&parameter_names) {
    static const std::regex token_pattern(
        R"((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[A-Za-z_][\w.]*|'[^']*'|"[^"]*"|[<>=!]=|\S)");
    tokens_.assign(std::sregex_token_iterator(text.begin(), text.end(), token_pattern), {});
    tokens_.emplace_back();
  }

  ParsedExpression parse_all() {
    ExpressionPointer root = parse_disjunction();
    if (!peek_token().empty()) throw_unexpected_token();
    return {std::move(root), parameter_indices_};
  }

 private:
  using enum Expression::Operator;
  using OperatorTable = std::map<std::string, Expression::Operator>;

  static ExpressionPointer make_node(Expression::Operator op,
                                     std::vector<ExpressionPointer> operands) {
    return std::make_shared<Expression>(Expression{op, std::move(operands)});
  }
  static ExpressionPointer make_constant(Json value) {
    return std::make_shared<Expression>(Expression{.constant = std::move(value)});
  }
  static ExpressionPointer make_comparison(const std::string& token, ExpressionPointer left,
                                           ExpressionPointer right) {
    if (token == "==") return make_node(equal, {left, right});
    if (token == "!=") return make_node(negation, {make_node(equal, {left, right})});
    if (token[0] == '>') std::swap(left, right);
    return make_node(token.size() == 1 ? less : less_equal, {left, right});
  }

  const std::string& peek_token() const { return tokens_[token_index_]; }
  std::string consume_token() { return tokens_[token_index_++]; }

  /// Consumes the next token if it equals `token`, and returns whether it did.
  bool accept_token(std::string_view token) {
    if (peek_token() != token) return false;
    ++token_index_;
    return true;
  }

  [[noreturn]] void throw_unexpected_token() const {
    if (peek_token().empty()) throw InputError("unexpected end of the constraint expression");
    throw InputError(fmt::format("unexpected '{}'{}", peek_token(),
                                 peek_token() == "=" ? "; to compare, write ==" : ""));
  }

  /// Consumes the closing `bracket` that must follow `expression`, and returns `expression`.
  ExpressionPointer expect_bracket(std::string_view bracket, ExpressionPointer expression) {
    if (!accept_token(bracket)) throw_unexpected_token();
    return expression;
  }

  ExpressionPointer parse_left_associative(const OperatorTable& operators,
                                           ExpressionPointer (ExpressionParser::*parse_operand)()) {
    ExpressionPointer expression = (this->*parse_operand)();
    while (operators.contains(peek_token())) {
      const Expression::Operator op = operators.at(consume_token());
      expression = make_node(op, {expression, (this->*parse_operand)()});
    }
    return expression;
  }

  ExpressionPointer parse_disjunction() {
    return parse_left_associative({{"or", disjunction}}, &ExpressionParser::parse_conjunction);
  }
  ExpressionPointer parse_conjunction() {
    return parse_left_associative({{"and", conjunction}}, &ExpressionParser::parse_negation);
  }
  ExpressionPointer parse_sum() {
    return parse_left_associative({{"+", add}, {"-", subtract}}, &ExpressionParser::parse_product);
  }
  ExpressionPointer parse_product() {
    return parse_left_associative({{"*", multiply}, {"/", divide}, {"%", modulo}},
                                  &ExpressionParser::parse_power);
  }

  ExpressionPointer parse_negation() {
    return accept_token("not") ? make_node(negation, {parse_negation()}) : parse_comparison();
  }

  ExpressionPointer parse_comparison() {
    ExpressionPointer left = parse_sum();
    ExpressionPointer chain;
    static const StringList comparison_tokens{"<", "<=", ">", ">=", "==", "!="};
    while (contains(comparison_tokens, peek_token())) {
      const std::string token = consume_token();
      const ExpressionPointer right = parse_sum();
      const ExpressionPointer comparison =
          make_comparison(token, std::exchange(left, right), right);
      chain = chain ? make_node(conjunction, {chain, comparison}) : comparison;
    }
    return chain ? chain : left;
  }

  ExpressionPointer parse_power() {
    if (accept_token("-")) return make_node(subtract, {make_constant(0), parse_power()});
    ExpressionPointer expression = parse_primary();
    while (accept_token("["))
      expression = make_node(index, {expression, expect_bracket("]", parse_sum())});
    return accept_token("^") ? make_node(power, {expression, parse_power()}) : expression;
  }

  ExpressionPointer parse_primary() {
    if (accept_token("(")) return expect_bracket(")", parse_disjunction());
    const auto first = static_cast<unsigned char>(peek_token()[0]);
    if (std::isalpha(first) != 0 || first == '_') return parse_identifier(consume_token());
    if (peek_token().size() > 1 && (first == '\'' || first == '"')) {
      const std::string quoted = consume_token();
      return make_constant(quoted.substr(1, quoted.size() - 2));
    }
    const auto value = parse_number(peek_token());
    if (!value) throw_unexpected_token();
    // The JSON parser keeps all 64 bits of an integer.
    const Json literal = Json::parse(consume_token(), nullptr, false);
    return make_constant(literal.is_number_integer() ? literal : Json(*value));
  }

  ExpressionPointer parse_identifier(const std::string& name) {
    if (name == "true" || name == "false") return make_constant(name == "true");
    if (accept_token("(")) return parse_function_call(name);
    const auto found = std::ranges::find(*parameter_names_, name);
    if (found == parameter_names_->end()) {
      if (name == "null") return make_constant(nullptr);
      throw InputError(
          fmt::format("'{}' is not a parameter of the space (use `limits` to bound a metric){}",
                      name, format_suggestion(name, *parameter_names_)));
    }
    const auto parameter_index = static_cast<std::size_t>(found - parameter_names_->begin());
    parameter_indices_.insert(parameter_index);
    return std::make_shared<Expression>(
        Expression{.op = parameter, .parameter_index = parameter_index});
  }

  ExpressionPointer parse_function_call(const std::string& name) {
    const OperatorTable functions{
        {"len", len}, {"sum", sum}, {"min", min}, {"max", max}, {"abs", abs}};
    if (!functions.contains(name)) {
      throw InputError(fmt::format("unknown function '{}'{}", name,
                                   format_suggestion(name, {"len", "sum", "min", "max", "abs"})));
    }
    std::vector<ExpressionPointer> arguments{parse_sum()};
    while (name != "len" && name != "abs" && accept_token(",")) arguments.push_back(parse_sum());
    return expect_bracket(")", make_node(functions.at(name), std::move(arguments)));
  }

  const StringList* parameter_names_;
  StringList tokens_;  // Terminated by an empty token.
  std::size_t token_index_ = 0;
  std::set<std::size_t> parameter_indices_;
};

}  // namespace

ParsedExpression parse_expression(const std::string& text, const StringList& parameter_names) {
  return ExpressionParser(text, parameter_names).parse_all();
}

}  // namespace lehr
