// Evaluation of an expression, either at one point or over a box of points.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "search_spaces/interval.h"

namespace lehr {

struct ExpressionValue {
  enum class Kind : std::uint8_t {
    missing,  ///< Depends on an inactive parameter or an out-of-range list item.
    unknown,  ///< Varies within the box and has no numeric bounds; may also be missing.
    boolean,
    number,
    list,
    other  ///< A string, a mapping or null.
  };

  Kind kind = Kind::missing;
  bool is_true = false;
  NumericInterval number;
  std::vector<ExpressionValue> items;
  const Json* other = nullptr;
  /// Set if the value is the coordinate of an axis that varies within the box.
  std::optional<std::size_t> axis;

  /// `json` must outlive the result if it contains a string, a mapping or null.
  static ExpressionValue from_json(const Json& json);
  static ExpressionValue from_number(const NumericInterval& interval) {
    return {.kind = Kind::number, .number = interval};
  }
  bool is_boolean(bool expected) const { return kind == Kind::boolean && is_true == expected; }
};

using ParameterLookup = std::function<ExpressionValue(std::size_t parameter_index)>;

/// `and` and `or` short-circuit, and an operand that decides them does so even if the other one is
/// missing or unknown. Null can be tested for equality; any other use of it gives a missing value.
/// Throws InputError on a type error.
ExpressionValue evaluate_expression(const Expression& expression, const ParameterLookup& lookup);

/// Like evaluate_expression(), but the result must be boolean, missing or unknown.
ExpressionValue evaluate_predicate(const Expression& expression, const ParameterLookup& lookup);

}  // namespace lehr
