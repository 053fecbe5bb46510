// Parsers for durations and memory sizes with unit suffixes.
#pragma once

#include "base/field.h"

namespace lehr {

/// Returns the duration in seconds, in (0, 1e9]. Accepts a number of seconds, terms with units such
/// as `1h30m`, or `[DAYS-]H:MM:SS`. Throws FieldError.
double parse_duration(const Field& field);

/// Returns the size in bytes, from text such as `512M` or `16 GB`. Units are powers of 1024. Throws
/// FieldError.
double parse_size(const Field& field);

}  // namespace lehr
