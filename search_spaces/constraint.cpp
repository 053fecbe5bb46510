#include "search_spaces/constraint.h"

#include <fmt/format.h>

#include <utility>

namespace lehr {
namespace {

// In characters. It also bounds the parser's recursion depth.
constexpr std::size_t kMaxConstraintLength = 1000;

}  // namespace

Constraint::Constraint(const Field& field, StringList parameter_names)
    : text_(field.as_string()),
      path_(field.get_path()),
      parameter_names_(std::move(parameter_names)) {
  if (text_.size() > kMaxConstraintLength) {
    field.throw_error(fmt::format("the constraint has {} characters; the limit is {}", text_.size(),
                                  kMaxConstraintLength));
  }
  try {
    expression_ = parse_expression(text_, parameter_names_);
  } catch (const InputError& error) {
    field.throw_error(error.what());
  }
}

bool Constraint::is_violated(const ParameterLookup& lookup) const {
  try {
    return evaluate_predicate(get_expression(), lookup).is_boolean(false);
  } catch (const InputError& error) {
    throw FieldError(path_, fmt::format("in '{}', {}", text_, error.what()));
  }
}

bool Constraint::is_satisfied(const Json& params) const {
  return !is_violated([&](std::size_t parameter_index) {
    const auto entry = params.find(parameter_names_[parameter_index]);
    return entry == params.end() ? ExpressionValue() : ExpressionValue::from_json(*entry);
  });
}

bool Constraint::is_satisfied(const Space& space, const Point& point) const {
  return !is_violated(make_parameter_lookup(space, point));
}

bool Constraint::excludes_box(const Space& space, const Box& box) const {
  try {
    return is_violated(make_parameter_lookup(space, box));
  } catch (const InputError&) {
    return false;  // A guard that is undecided in the box may prevent the error at every point.
  }
}

std::set<std::size_t> Constraint::get_axes(const Space& space) const {
  std::set<std::size_t> axes;
  for (const std::size_t parameter_index : expression_.parameter_indices) {
    const Parameter& parameter = space.get_parameters()[parameter_index];
    axes.insert(parameter.axis);
    axes.insert(parameter.item_axes.begin(), parameter.item_axes.end());
  }
  // Conditions refer to earlier axes, so one backward pass reaches all ancestors.
  for (auto next = axes.end(); next != axes.begin();) {
    for (const Condition& condition : space.get_axes()[*--next].conditions)
      axes.insert(condition.axis);
  }
  return axes;
}

}  // namespace lehr
