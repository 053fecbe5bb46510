// Formats JSON values as YAML from which YAML 1.1 and 1.2 parsers read the same values and types.
#pragma once

#include "base/json.h"

namespace lehr {

/// Formats `value` on one line, in a form that is valid in both block and flow context.
std::string format_flow_yaml(const Json& value);

/// Formats `tree` as a document in block style.
std::string to_yaml(const Json& tree);

}  // namespace lehr
