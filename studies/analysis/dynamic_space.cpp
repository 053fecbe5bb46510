#include "studies/analysis/dynamic_space.h"

#include "search_spaces/inferred_space.h"
#include "studies/backend/suggestions.h"

namespace lehr {

Space infer_analysis_space(const std::vector<Trial>& trials) {
  std::vector<TrialTrace> traces(trials.size());
  std::vector<const TrialTrace*> trace_pointers;
  for (std::size_t i = 0; i < trials.size(); ++i) {
    traces[i].is_complete = trials[i].run.outcome.state == RunState::complete;
    for (const auto& [name, distribution] : trials[i].distributions.items()) {
      const RequestPointer request = ParameterRequest::parse(name, remove_annotation(distribution));
      const Json& value = trials[i].params.at(name);
      // A trial that ran elsewhere may have a value outside its distribution.
      if (request->domain.encode_value(value)) traces[i].suggestions.push_back({request, value});
    }
    trace_pointers.push_back(&traces[i]);
  }
  return infer_covering_space(trace_pointers);
}

void fill_missing_parameters(const Space& space, std::vector<Trial>& trials) {
  for (Trial& trial : trials) {
    if (const std::optional<Point> point = space.encode_with_defaults(trial.params))
      trial.params = space.decode_point(*point);
  }
}

}  // namespace lehr
