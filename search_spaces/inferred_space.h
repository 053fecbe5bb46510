// The search space of a define-by-run study, inferred from the requests of its trials.
#pragma once

#include <map>
#include <span>

#include "search_spaces/space.h"
#include "search_spaces/suggestion.h"

namespace lehr {

struct TrialTrace {
  SuggestionList suggestions;  ///< Each value must be in the domain of its request.
  /// Only a complete trial shows which parameters the program does not request.
  bool is_complete = false;
};

/// The relation between an axis and the requests for one parameter name.
struct AxisSource {
  enum class Kind : std::uint8_t {
    absolute,  ///< The coordinate encodes the value, whichever distribution was requested.
    variant,   ///< The axis serves one of several distributions, which earlier values select.
    quantile,  ///< The coordinate is the value's position in [0, 1] within the requested range.
  };

  Kind kind = Kind::absolute;
  RequestPointer request;  ///< The name, and the domain of the axis.

  /// Returns std::nullopt if the value is outside the domain, and kInactive if the suggestion
  /// belongs to another variant.
  std::optional<double> encode_suggestion(const SuggestedValue& suggestion) const;
};

class InferredSpace {
 public:
  /// Infers the space to search from `traces`, which are in chronological order. See
  /// docs/define-by-run.md.
  explicit InferredSpace(std::span<const TrialTrace* const> traces);

  /// Its parameter names are not unique, so use encode_suggestions() and get_sources() instead of
  /// Space::encode_params() and Space::decode_point().
  const Space& get_space() const { return space_; }
  /// Returns one item per axis.
  const std::vector<AxisSource>& get_sources() const { return sources_; }

  /// Returns kInactive for each axis without a suggestion, regardless of the conditions, or
  /// std::nullopt if a value is outside the domain of its axis.
  std::optional<Point> encode_suggestions(const SuggestionList& suggestions) const;
  /// Returns whether each suggestion has an active axis for its distribution. With
  /// `require_all_axes`, each active axis must also have a suggestion.
  bool predicts_requests(const SuggestionList& suggestions, bool require_all_axes) const;

 private:
  Space space_;
  std::vector<AxisSource> sources_;
  std::multimap<std::string, std::size_t> axes_by_name_;
};

/// Returns a space for analysis, with one parameter per name, whose domain covers all distributions
/// of that name. A parameter whose conditions cannot be inferred is active in some trials that lack
/// it, so encode the trials with Space::encode_with_defaults().
Space infer_covering_space(std::span<const TrialTrace* const> traces);

}  // namespace lehr
