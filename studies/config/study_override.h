// Merges one `--set` assignment into the tree of a study file.
#pragma once

#include "base/json.h"

namespace lehr {

/// Sets the value at `key_path`, such as `space.solver.rate.high` or `objective[0].goal`, and
/// removes it if `value` is null. A short form on the path is first expanded, so that it keeps its
/// meaning. Returns the path of the changed value, in the form of Field::get_path(), or "" if the
/// value is already set. Throws FieldError if the path leads through a value that has no such key
/// or index.
std::string merge_override(Json& tree, const std::string& key_path, Json value);

}  // namespace lehr
