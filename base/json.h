// The JSON type used for study files, parameters, metrics and the worker protocol.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace lehr {

/// Preserves the insertion order of keys, so that output follows the order of the study file.
using Json = nlohmann::ordered_json;

/// Serializes `value`, on one line unless `indent` is given. Invalid UTF-8 is replaced by U+FFFD.
inline std::string dump_json(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// Returns a JSON string without quotes or escapes, and any other value serialized as JSON.
inline std::string to_display_string(const Json& value) {
  return value.is_string() ? value.get<std::string>() : dump_json(value);
}

/// Converts `value` to JSON; std::nullopt becomes null.
template <typename T>
Json to_json_or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace lehr
