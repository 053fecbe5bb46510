#include "search_spaces/linearization.h"

#include <cmath>
#include <utility>

#include "search_spaces/constraint.h"

namespace lehr {
namespace {

using Operator = Expression::Operator;
using OptionalForm = std::optional<AffineForm>;

/// Returns `a + factor * b`, or std::nullopt if an operand is absent or the result is not finite.
OptionalForm add_scaled_form(OptionalForm a, const OptionalForm& b, double factor) {
  if (!a || !b) return std::nullopt;
  a->constant += factor * b->constant;
  for (const auto& [axis, coefficient] : b->coefficient_by_axis) {
    const double sum = a->coefficient_by_axis[axis] += factor * coefficient;
    if (!std::isfinite(sum)) return std::nullopt;
    if (sum == 0) a->coefficient_by_axis.erase(axis);
  }
  return std::isfinite(a->constant) ? a : std::nullopt;
}

OptionalForm convert_to_form(const ExpressionValue& value) {
  if (value.axis) return AffineForm{{{*value.axis, 1}}};
  if (value.kind != ExpressionValue::Kind::number || !value.number.is_single_number())
    return std::nullopt;
  return AffineForm{.constant = static_cast<double>(value.number.low)};
}

class Linearizer {
 public:
  explicit Linearizer(ParameterLookup lookup) : lookup_(std::move(lookup)) {}

  /// Adds the linear constraints that hold if `expression` evaluates to `expected`.
  void add_predicate(const Expression& expression, bool expected) {
    if (evaluate_or_unknown(expression).kind != ExpressionValue::Kind::unknown) return;
    const std::vector<ExpressionPointer>& operands = expression.operands;
    switch (expression.op) {
      case Operator::negation: add_predicate(*operands[0], !expected); break;
      case Operator::conjunction:
      case Operator::disjunction:
        for (const std::size_t i : {0, 1}) {
          if (expected == (expression.op == Operator::conjunction) ||
              evaluate_or_unknown(*operands[1 - i]).is_boolean(!expected))
            add_predicate(*operands[i], expected);
        }
        break;
      case Operator::less:
      case Operator::less_equal:
      case Operator::equal: add_comparison(expression, expected); break;
      default: break;
    }
  }

  const std::vector<LinearConstraint>& get_constraints() const { return constraints_; }

 private:
  ExpressionValue evaluate_or_unknown(const Expression& expression) const {
    try {
      return evaluate_expression(expression, lookup_);
    } catch (const InputError&) {
      return {ExpressionValue::Kind::unknown};
    }
  }

  void add_comparison(const Expression& comparison, bool expected) {
    Operator relation = comparison.op;
    OptionalForm left = linearize_number(*comparison.operands[0]);
    OptionalForm right = linearize_number(*comparison.operands[1]);
    if (!expected) {
      if (relation == Operator::equal) return;
      relation = relation == Operator::less ? Operator::less_equal : Operator::less;
      std::swap(left, right);
    }
    const OptionalForm difference = add_scaled_form(left, right, -1);
    if (difference && !difference->coefficient_by_axis.empty())
      constraints_.push_back({*difference, relation});
  }

  OptionalForm linearize_sum(const std::vector<ExpressionPointer>& arguments) const {
    OptionalForm sum = AffineForm();
    if (arguments.size() > 1) {
      for (const ExpressionPointer& argument : arguments)
        sum = add_scaled_form(std::move(sum), linearize_number(*argument), 1);
      return sum;
    }
    const ExpressionValue list = evaluate_or_unknown(*arguments[0]);
    if (list.kind != ExpressionValue::Kind::list) return std::nullopt;
    for (const ExpressionValue& item : list.items)
      sum = add_scaled_form(std::move(sum), convert_to_form(item), 1);
    return sum;
  }

  OptionalForm linearize_number(const Expression& expression) const {
    if (OptionalForm form = convert_to_form(evaluate_or_unknown(expression))) return form;
    const Operator op = expression.op;
    if (op == Operator::sum) return linearize_sum(expression.operands);
    if (expression.operands.size() != 2) return std::nullopt;
    const OptionalForm left = linearize_number(*expression.operands[0]);
    const OptionalForm right = linearize_number(*expression.operands[1]);
    if (!left || !right) return std::nullopt;
    if (op == Operator::add || op == Operator::subtract)
      return add_scaled_form(left, right, op == Operator::add ? 1 : -1);
    if (op == Operator::multiply && left->coefficient_by_axis.empty())
      return add_scaled_form(AffineForm(), right, left->constant);
    if (!right->coefficient_by_axis.empty()) return std::nullopt;
    if (op == Operator::multiply) return add_scaled_form(AffineForm(), left, right->constant);
    if (op == Operator::divide) return add_scaled_form(AffineForm(), left, 1 / right->constant);
    return std::nullopt;
  }

  ParameterLookup lookup_;
  std::vector<LinearConstraint> constraints_;
};

}  // namespace

std::optional<std::vector<LinearConstraint>> linearize_constraints(const Space& space,
                                                                   const Box& box) {
  Linearizer linearizer(make_parameter_lookup(space, box));
  for (const auto& constraint : space.get_constraints()) {
    if (constraint->excludes_box(space, box)) return std::nullopt;
    linearizer.add_predicate(constraint->get_expression(), true);
  }
  return linearizer.get_constraints();
}

}  // namespace lehr
