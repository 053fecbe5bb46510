// Parsing of a program's argument list, and expansion of the `{name}` placeholders in it.
#pragma once

#include "base/field.h"

namespace lehr {

/// Throws FieldError unless the field is a scalar.
std::string parse_argument(const Field& field);
/// Throws FieldError unless the field is a non-empty list of scalars.
StringList parse_arguments(const Field& field);

/// Throws FieldError if `argument` is `{name}` or `--option={name}` and the name is neither in
/// `parameter_names` nor built in. Other braces may be part of an inline script and are ignored.
void check_placeholder(const Field& argument, StringList parameter_names);

/// Whether any argument contains a placeholder for `name`, in any form.
bool has_placeholder(const StringList& arguments, const std::string& name);

/// Replaces each `{key}` with `values[key]`; substituted text is not expanded again.
///
/// A list is joined with commas. Null denotes an inactive parameter: its argument is omitted, along
/// with a preceding `--option` of which it is the value. As a whole argument, `{key...}` expands to
/// one argument per list item, and `{key?text}` to `text` if the value is true, otherwise nothing.
StringList expand_placeholders(const StringList& arguments, const Json& values);

}  // namespace lehr
