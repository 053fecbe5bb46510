#include "optimizer/dynamic_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace lehr {
namespace {

// Bounds the cache if distributions differ in every trial.
constexpr std::size_t kMaxCachedRequestCount = 4096;

std::optional<double> find_preset_coordinate(const TrialPlan& plan,
                                             const ParameterRequest& request) {
  if (!plan.preset_values.contains(request.name)) return std::nullopt;
  const Json& value = plan.preset_values[request.name];
  const Domain& domain = request.domain;
  if (const std::optional<double> coordinate = domain.encode_value(value)) return coordinate;
  if (plan.mode == TrialPlan::Mode::queued) {
    throw InputError(fmt::format("{}: the queued value {} is not among the values: {}",
                                 request.name, dump_json(value), domain.format_description()));
  }
  if (!domain.is_range() || !value.is_number()) return std::nullopt;
  return domain.round_to_domain(value.get<double>());
}

const SuggestedValue* find_exact_suggestion(const TrialPlan& plan,
                                            const ParameterRequest& request) {
  const auto found = std::ranges::find_if(plan.suggestions, [&](const SuggestedValue& suggestion) {
    return suggestion.request->hash == request.hash;
  });
  return found == plan.suggestions.end() ? nullptr : &*found;
}

std::optional<double> find_planned_coordinate(const TrialPlan& plan,
                                              const ParameterRequest& request) {
  const Domain& domain = request.domain;
  if (const SuggestedValue* exact = find_exact_suggestion(plan, request))
    return domain.encode_value(exact->value);
  if (plan.mode == TrialPlan::Mode::grid) return domain.low;
  if (plan.quantile_by_name.contains(request.name))
    return domain.from_unit(plan.quantile_by_name.at(request.name));
  // The value was planned for another distribution. Keep it if possible, or else its quantile.
  const SuggestedValue* other = find_suggestion(plan.suggestions, request.name);
  if (other == nullptr) return std::nullopt;
  if (const std::optional<double> coordinate = domain.encode_value(other->value)) return coordinate;
  const Domain& other_domain = other->request->domain;
  return domain.from_unit(
      other_domain.to_unit(other_domain.encode_value(other->value).value_or(other_domain.low)));
}

/// Hashes `name` by a fixed algorithm, so that a seed gives the same values in every build.
double sample_quantile(std::uint64_t seed, const std::string& name) {
  for (const char character : name)
    seed = Random(seed + static_cast<unsigned char>(character)).next_uint64();
  return Random(seed).sample_uniform();
}

void fill_default_coordinates(const InferredSpace& space, Point& point) {
  space.get_space().apply_conditions(point, [&](std::size_t axis) {
    return space.get_sources()[axis].request->domain.get_default_coordinate();
  });
}

}  // namespace

RequestPointer RequestCache::get_request(const std::string& name, const Json& distribution) {
  if (request_by_text_.size() > kMaxCachedRequestCount) request_by_text_.clear();
  RequestPointer& request = request_by_text_[dump_json(distribution) + '\n' + name];
  if (!request) request = ParameterRequest::parse(name, distribution);
  return request;
}

TrialPlan TrialPlan::from_point(const InferredSpace& space, const Point& point) {
  TrialPlan plan;
  for (std::size_t axis = 0; axis < point.size(); ++axis) {
    const auto& [kind, request] = space.get_sources()[axis];
    if (point[axis] == kInactive) continue;
    if (kind == AxisSource::Kind::quantile) {
      plan.quantile_by_name[request->name] = point[axis];
    } else {
      plan.suggestions.push_back({request, request->domain.decode_coordinate(point[axis])});
    }
  }
  return plan;
}

TrialPlan TrialPlan::from_json(const Json& json, RequestCache& requests) {
  TrialPlan plan;
  for (const Json& item : json) {
    if (item.contains("mode")) {
      plan.mode = item["mode"].get<Mode>();
      plan.preset_values = item.at("preset");
    } else if (item.contains("quantile")) {
      plan.quantile_by_name[item.at("name")] = item["quantile"];
    } else if (item.contains("replaced")) {
      plan.replaced_suggestions.push_back(
          {requests.get_request(item.at("name"), item["replaced"]), item.at("value")});
    } else {
      plan.suggestions.push_back(
          {requests.get_request(item.at("name"), item.at("distribution")), item.at("value")});
    }
  }
  return plan;
}

Json TrialPlan::to_json() const {
  Json json = Json::array();
  for (const auto& [request, value] : suggestions) {
    Json& item = json.emplace_back();
    item["name"] = request->name;
    item["distribution"] = request->distribution;
    item["value"] = value;
  }
  for (const auto& [request, value] : replaced_suggestions) {
    json.push_back(
        {{"name", request->name}, {"replaced", request->distribution}, {"value", value}});
  }
  for (const auto& [name, quantile] : quantile_by_name)
    json.push_back({{"name", name}, {"quantile", quantile}});
  if (mode != Mode::random) json.push_back({{"mode", mode}, {"preset", preset_values}});
  return json;
}

Json TrialPlan::choose_value(const ParameterRequest& request, std::uint64_t seed) const {
  const Domain& domain = request.domain;
  std::optional<double> coordinate = find_preset_coordinate(*this, request);
  if (!coordinate) coordinate = find_planned_coordinate(*this, request);
  if (!coordinate && mode == Mode::random)
    coordinate = domain.from_unit(sample_quantile(seed, request.name));
  return domain.decode_coordinate(coordinate.value_or(domain.get_default_coordinate()));
}

void TrialPlan::set_value(const SuggestedValue& suggestion) {
  const auto exact =
      std::ranges::find(suggestions, suggestion.request->hash,
                        [](const SuggestedValue& item) { return item.request->hash; });
  if (exact == suggestions.end()) {
    suggestions.push_back(suggestion);
  } else if (exact->value != suggestion.value) {
    replaced_suggestions.push_back(std::exchange(*exact, suggestion));
  }
}

std::optional<Point> TrialPlan::encode_proposal(const InferredSpace& space) const {
  if (suggestions.empty() && quantile_by_name.empty()) return std::nullopt;
  SuggestionList proposed = replaced_suggestions;
  proposed.insert(proposed.end(), suggestions.begin(), suggestions.end());
  std::erase_if(proposed, [&](const SuggestedValue& suggestion) {
    return quantile_by_name.contains(suggestion.request->name);
  });
  std::optional<Point> point = space.encode_suggestions(proposed);
  for (std::size_t axis = 0; point && axis < point->size(); ++axis) {
    const auto& [kind, request] = space.get_sources()[axis];
    if (kind == AxisSource::Kind::quantile && quantile_by_name.contains(request->name))
      (*point)[axis] = quantile_by_name.at(request->name);
  }
  if (point) fill_default_coordinates(space, *point);
  return point;
}

std::optional<Point> TrialPlan::encode_trial(const InferredSpace& space,
                                             const SuggestionList& received) const {
  std::optional<Point> point = space.encode_suggestions(received);
  if (!point) return std::nullopt;
  const std::optional<Point> planned = encode_proposal(space);
  for (std::size_t axis = 0; axis < point->size(); ++axis) {
    const auto& [kind, request] = space.get_sources()[axis];
    const double planned_coordinate = planned ? (*planned)[axis] : kInactive;
    if ((*point)[axis] == kInactive) {
      (*point)[axis] = planned_coordinate;
    } else if (kind == AxisSource::Kind::quantile) {
      // Many quantiles give the same discrete value. The optimizer must see the one it proposed.
      const double quantile = planned_coordinate == kInactive ? 0.5 : planned_coordinate;
      const SuggestedValue& actual = *find_suggestion(received, request->name);
      const Domain& domain = actual.request->domain;
      if (domain.decode_coordinate(domain.from_unit(quantile)) == actual.value)
        (*point)[axis] = quantile;
    }
  }
  fill_default_coordinates(space, *point);
  return point;
}

}  // namespace lehr
