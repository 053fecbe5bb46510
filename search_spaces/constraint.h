// Parameter constraints: boolean expressions such as `batch_size * len(kernels) <= 128`.
#pragma once

#include <set>
#include <string>

#include "base/field.h"
#include "search_spaces/box.h"

namespace lehr {

/// A parsed constraint expression. Operators, from lowest to highest precedence: `or`; `and`;
/// `not`; comparisons, which may be chained; `+ -`; `* / %`; unary minus; `^`. Operands are
/// numbers, 'strings', true, false, null, parameter names, `list[i]`, parenthesized expressions,
/// and calls of len, sum, min, max and abs.
class Constraint {
 public:
  /// To evaluate the constraint on a Space, `parameter_names` must be in the order of its
  /// parameters. Throws FieldError on a syntax error, or on a name that is not among them.
  Constraint(const Field& field, StringList parameter_names);

  /// Evaluates the constraint. It counts as satisfied if its result depends on an inactive
  /// parameter or an out-of-range list index. Throws FieldError on a type error, such as
  /// `solver + 1`.
  bool is_satisfied(const Json& params) const;
  bool is_satisfied(const Space& space, const Point& point) const;
  /// Returns true only if every point of `box` violates the constraint. It may miss that case while
  /// one of get_axes() is unassigned.
  bool excludes_box(const Space& space, const Box& box) const;

  /// Returns the axes on which the result depends, directly or through conditions.
  std::set<std::size_t> get_axes(const Space& space) const;
  const Expression& get_expression() const { return *expression_.root; }
  const std::string& get_text() const { return text_; }

 private:
  bool is_violated(const ParameterLookup& lookup) const;

  std::string text_;
  std::string path_;
  StringList parameter_names_;
  ParsedExpression expression_;
};

}  // namespace lehr
