// The values that a define-by-run trial will receive, decided before its requests are known.
#pragma once

#include <map>

#include "search_spaces/inferred_space.h"

namespace lehr {

/// Parses each distinct request once, and shares it between trials.
class RequestCache {
 public:
  /// See ParameterRequest::parse().
  RequestPointer get_request(const std::string& name, const Json& distribution);

 private:
  std::map<std::string, RequestPointer> request_by_text_;
};

struct TrialPlan {
  /// The enumerator values are stored with the trials.
  enum class Mode : std::uint8_t {
    random,      ///< A parameter without a planned value is sampled uniformly.
    start,       ///< It gets its default value.
    queued,      ///< Like `start`; a preset value must be in the requested domain.
    warm_start,  ///< Like `start`; a preset value is replaced by the nearest valid one.
    grid,        ///< It gets its first value.
  };

  Mode mode = Mode::random;
  Json preset_values;  ///< By name; null unless the mode is `queued` or `warm_start`.
  /// A name may occur once per distribution.
  SuggestionList suggestions;
  std::map<std::string, double> quantile_by_name;
  /// Items that set_value() has overridden. They remain part of the point that the optimizer
  /// proposed, which it would otherwise propose again.
  SuggestionList replaced_suggestions;

  /// Returns the plan for the active axes of `point`.
  static TrialPlan from_point(const InferredSpace& space, const Point& point);
  /// The inverse of to_json(). Accepts null.
  static TrialPlan from_json(const Json& json, RequestCache& requests);
  /// See DynamicProposal::plan.
  Json to_json() const;

  /// Returns a value in the domain of `request`. `seed` determines the values that are sampled.
  /// Throws InputError for a queued value outside the domain.
  Json choose_value(const ParameterRequest& request, std::uint64_t seed) const;
  /// Makes choose_value() return the value of `suggestion` for its request.
  void set_value(const SuggestedValue& suggestion);

  /// Returns the point that the optimizer proposed, or std::nullopt if there is none in `space`.
  std::optional<Point> encode_proposal(const InferredSpace& space) const;
  /// Returns the point of a trial that followed this plan and has `received` so far. Active axes
  /// that it did not request keep their planned coordinates, so that the optimizer learns that they
  /// had no effect. Returns std::nullopt if a received value is outside `space`.
  std::optional<Point> encode_trial(const InferredSpace& space,
                                    const SuggestionList& received) const;
};

}  // namespace lehr
