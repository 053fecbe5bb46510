#include "search_spaces/suggestion.h"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <set>

namespace lehr {
namespace {

void remove_duplicate_values(Json& values) {
  std::set<Json> seen;
  std::erase_if(values.get_ref<Json::array_t&>(),
                [&](const Json& value) { return !seen.insert(value).second; });
}

Json make_range_hull(std::span<const SuggestedValue* const> suggestions) {
  const Domain& first = suggestions.front()->request->domain;
  Json low = first.decode_coordinate(first.low);
  Json high = low;
  bool is_integer = true;
  bool is_log_scale = true;
  for (const SuggestedValue* suggestion : suggestions) {
    const Domain& domain = suggestion->request->domain;
    low = std::min(low, domain.decode_coordinate(domain.low));
    high = std::max(high, domain.decode_coordinate(domain.high));
    is_integer = is_integer && domain.kind == Domain::Kind::integer;
    is_log_scale = is_log_scale && domain.is_log_scale;
  }
  return {
      {"type", is_integer ? "int" : "float"}, {"low", low}, {"high", high}, {"log", is_log_scale}};
}

}  // namespace

RequestPointer ParameterRequest::parse(const std::string& name, const Json& distribution) {
  Json definition = distribution;
  if (definition.contains("values") && definition["values"].is_array())
    remove_duplicate_values(definition["values"]);
  ParameterRequest request{name, distribution, Domain::parse(Field(definition, name), {})};
  const Domain& domain = request.domain;
  request.hash = boost::hash_value(std::tie(name, domain.kind, domain.step, domain.is_log_scale));
  for (const double bound : {domain.low, domain.high})
    request.hash = combine_value_hash(request.hash, domain.decode_coordinate(bound));
  for (const Json& value : domain.values) request.hash = combine_value_hash(request.hash, value);
  return std::make_shared<const ParameterRequest>(std::move(request));
}

const SuggestedValue* find_suggestion(const SuggestionList& suggestions, const std::string& name) {
  const auto found = std::ranges::find_if(suggestions, [&](const SuggestedValue& suggestion) {
    return suggestion.request->name == name;
  });
  return found == suggestions.end() ? nullptr : &*found;
}

std::size_t combine_value_hash(std::size_t seed, const Json& value) {
  if (value.is_number()) {
    boost::hash_combine(seed, value.get<long double>());
  } else {
    boost::hash_combine(seed, dump_json(value));
  }
  return seed;
}

RequestPointer make_covering_request(std::span<const SuggestedValue* const> suggestions) {
  const RequestPointer& last = suggestions.back()->request;
  if (std::ranges::all_of(suggestions,
                          [&](const auto* item) { return item->request->hash == last->hash; })) {
    return last;
  }
  if (std::ranges::all_of(suggestions,
                          [](const auto* item) { return item->request->domain.is_range(); })) {
    return ParameterRequest::parse(last->name, make_range_hull(suggestions));
  }
  Json values = Json::array();
  std::set<std::size_t> seen_hashes;
  for (const SuggestedValue* suggestion : suggestions) {
    const ParameterRequest& request = *suggestion->request;
    if (request.domain.is_range()) {
      values.push_back(suggestion->value);
    } else if (seen_hashes.insert(request.hash).second) {
      for (const Json& value : request.domain.values) values.push_back(value);
    }
  }
  remove_duplicate_values(values);
  return ParameterRequest::parse(last->name, {{"type", "choice"}, {"values", values}});
}

}  // namespace lehr
