// The parameters of a define-by-run trial: what it requested, and the values that it received.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "search_spaces/domain.h"

namespace lehr {

struct ParameterRequest;
using RequestPointer = std::shared_ptr<const ParameterRequest>;

/// A parameter name with a distribution.
struct ParameterRequest {
  std::string name;
  Json distribution;  ///< A scalar parameter definition as in a study file.
  Domain domain;
  std::size_t hash = 0;  ///< Of `name` and `domain`, so equivalent definitions have equal hashes.

  /// Accepts duplicate `values`. Throws FieldError, with `name` as the path.
  static RequestPointer parse(const std::string& name, const Json& distribution);
};

struct SuggestedValue {
  RequestPointer request;
  Json value;
};

/// In the order of the requests, with at most one item per name.
using SuggestionList = std::vector<SuggestedValue>;

/// Returns the first suggestion for `name`, or null.
const SuggestedValue* find_suggestion(const SuggestionList& suggestions, const std::string& name);

/// Combines `seed` with a hash of `value` that is equal for equal numbers of any type.
std::size_t combine_value_hash(std::size_t seed, const Json& value);

/// Returns a request whose domain contains the values of `suggestions`, which must be non-empty and
/// have one name. It is the hull of their ranges if all are ranges, and otherwise a choice.
RequestPointer make_covering_request(std::span<const SuggestedValue* const> suggestions);

}  // namespace lehr
