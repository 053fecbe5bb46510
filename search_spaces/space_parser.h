// Parses and validates the `space` and `constraints` sections of a study file.
#pragma once

#include "search_spaces/space.h"

namespace lehr {

/// Either field may be absent. Throws FieldError.
Space parse_space(const Field& parameters, const Field& constraints);

/// Parses a mapping of parameter names to values; omitted parameters get their start values.
/// Throws FieldError for an unknown or inactive parameter, or a value outside its domain.
Point parse_point(const Space& space, const Field& field);

/// Throws FieldError at `section` if no point can be found that passes the space's validators, or
/// if `section` gives every active parameter a start value and that point does not pass them.
void check_feasible(const Space& space, const Field& section);

}  // namespace lehr
