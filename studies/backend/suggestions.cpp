#include "studies/backend/suggestions.h"

#include <fmt/format.h>

#include "base/random.h"
#include "search_spaces/suggestion.h"

namespace lehr {
namespace {

Json get_declared_value(const Json& params, const std::string& name) {
  if (params.contains(name)) return params[name];
  throw InputError(fmt::format(
      "parameter '{:.60}' is inactive or not in the declared space{}; declare it, or make the "
      "whole space dynamic",
      name, format_suggestion(name, Field(params).get_keys())));
}

/// Half of the jobs use only bounds, because a probe looks for a region in which trials succeed,
/// and failures are usually monotonic in a parameter.
Json sample_value(const Job& job, const Domain& domain, std::size_t parameter_index) {
  Random job_random(job.request.seed);
  const bool uses_bounds = job_random.sample_bernoulli(0.5) && domain.kind != Domain::Kind::choice;
  const double upper_probability = static_cast<double>(job_random.sample_index(3)) / 2;
  Random random(job.request.seed, RandomStream::proposal, parameter_index);
  const double unit = random.sample_uniform();
  const double bound = unit < upper_probability ? 1 : 0;
  return domain.decode_coordinate(domain.from_unit(uses_bounds ? bound : unit));
}

}  // namespace

Json remove_annotation(Json distribution) {
  if (distribution.is_object()) distribution.erase("annotation");
  return distribution;
}

Json answer_suggestions(Job& job, const Json& distributions, const ValueSource& get_value) try {
  Json params = Json::object();
  for (const auto& [name, distribution] : distributions.items()) {
    if (!job.suggested) {
      params[name] = get_declared_value(job.request.params, name);
      continue;
    }
    SuggestedParams& suggested = *job.suggested;
    if (!suggested.values.contains(name)) {
      const Json value = get_value(name, remove_annotation(distribution));
      suggested.values[name] = value;
      suggested.distributions[name] = distribution;
    }
    params[name] = suggested.values[name];
  }
  return {{"params", params}};
} catch (const InputError& error) {
  return {{"error", error.what()}};
}

Json answer_without_search(Job& job, const WorkerMessage& message) {
  if (message.kind != WorkerMessage::Kind::suggest) return {};
  const auto get_value = [&](const std::string& name, const Json& distribution) -> Json {
    const Domain domain = ParameterRequest::parse(name, distribution)->domain;
    const Json& stored = job.request.params;
    if (!stored.contains(name)) return sample_value(job, domain, job.get_params().size());
    if (domain.is_range() ? stored[name].is_number()
                          : domain.encode_value(stored[name]).has_value())
      return stored[name];
    throw FieldError(name, fmt::format("the stored value {} is not among the values: {}",
                                       dump_json(stored[name]), domain.format_description()));
  };
  return answer_suggestions(job, message.distributions, get_value);
}

}  // namespace lehr
