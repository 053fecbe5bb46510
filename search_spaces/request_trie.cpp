#include "search_spaces/request_trie.h"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <cmath>
#include <ranges>

namespace lehr {
namespace {

// A closed continuous value is replaced by Gaussian steps of this fraction of the range.
constexpr double kAlternativeStepWidth = 0.05;
constexpr int kMaxAlternativeSampleCount = 32;
// A range with more values than this is treated as continuous.
constexpr double kMaxChildCount = 0x1p32;

RequestTrie::NodeId get_child_id(RequestTrie::NodeId parent, const ParameterRequest& request,
                                 const Json& value) {
  boost::hash_combine(parent, request.name);
  return combine_value_hash(parent, value);
}

}  // namespace

double RequestTrie::count_children(const Domain& domain) const {
  return grid_resolution_ ? domain.count_grid_values(*grid_resolution_) : domain.count_values();
}

Json RequestTrie::get_child_value(const Domain& domain, double index) const {
  return domain.decode_coordinate(domain.get_grid_coordinate(index, grid_resolution_.value_or(2)));
}

bool RequestTrie::is_closed(NodeId node) const {
  if (const auto branch = branches_.find(node); branch != branches_.end())
    return branch->second.first_open_index >= count_children(branch->second.request->domain);
  const auto leaf = leaves_.find(node);
  return leaf != leaves_.end() && leaf->second != PathEnd::interrupted;
}

bool RequestTrie::has_complete_trial(NodeId node) const {
  const auto leaf = leaves_.find(node);
  return leaf != leaves_.end() && leaf->second == PathEnd::complete;
}

void RequestTrie::discard_contradicted_branches() {
  branches_.clear();
  is_consistent_ = false;
}

void RequestTrie::add_path(const SuggestionList& suggestions, PathEnd end) {
  std::vector<NodeId> nodes;
  NodeId node = 0;
  for (const auto& [request, value] : suggestions) {
    nodes.push_back(node);
    if (leaves_.contains(node) && is_closed(node)) {
      leaves_.clear();
      discard_contradicted_branches();
    }
    leaves_.erase(node);
    const auto branch = branches_.find(node);
    if (branch != branches_.end() && branch->second.request->hash != request->hash)
      discard_contradicted_branches();
    node = get_child_id(node, *request, value);
  }
  if (end == PathEnd::complete) {
    if (branches_.contains(node)) discard_contradicted_branches();
    leaves_[node] = end;
  } else if (!branches_.contains(node)) {
    const auto [leaf, is_new] = leaves_.try_emplace(node, end);
    if (!is_new && leaf->second == PathEnd::interrupted) leaf->second = PathEnd::stopped;
  }
  for (std::size_t depth = nodes.size(); depth-- > 0;) {
    const RequestPointer& request = suggestions[depth].request;
    double& index = branches_.try_emplace(nodes[depth], request).first->second.first_open_index;
    const double child_count = count_children(request->domain);
    while (
        index < child_count && std::isfinite(child_count) &&
        is_closed(get_child_id(nodes[depth], *request, get_child_value(request->domain, index)))) {
      ++index;
    }
  }
}

RequestTrie::Path RequestTrie::follow_path(const ValueChooser& choose_value) const {
  Path path;
  for (auto next = branches_.find(0); next != branches_.end(); next = branches_.find(path.end)) {
    const RequestPointer& request = next->second.request;
    path.suggestions.push_back({request, choose_value(*request)});
    path.end = get_child_id(path.end, *request, path.suggestions.back().value);
  }
  return path;
}

std::optional<RequestTrie::Path> RequestTrie::find_open_path(const ValueChooser& choose_value,
                                                             const std::set<NodeId>& reserved_nodes,
                                                             Random& random) const {
  Path path;
  if (!extend_path(path, choose_value, reserved_nodes, random)) return std::nullopt;
  return path;
}

bool RequestTrie::extend_path(Path& path, const ValueChooser& choose_value,
                              const std::set<NodeId>& reserved_nodes, Random& random) const {
  const NodeId node = path.end;
  if (is_closed(node) || reserved_nodes.contains(node)) return false;
  const auto branch = branches_.find(node);
  if (branch == branches_.end()) return true;
  const RequestPointer& request = branch->second.request;
  const auto try_value = [&](const Json& value) {
    path.suggestions.push_back({request, value});
    path.end = get_child_id(node, *request, value);
    if (extend_path(path, choose_value, reserved_nodes, random)) return true;
    path.suggestions.pop_back();
    return false;
  };
  const Json preferred = choose_value(*request);
  return try_value(preferred) || visit_alternatives(branch->second, preferred, random, try_value);
}

bool RequestTrie::visit_alternatives(const Branch& branch, const Json& preferred, Random& random,
                                     const std::function<bool(const Json&)>& accept) const {
  const Domain& domain = branch.request->domain;
  const double coordinate = domain.encode_value(preferred).value_or(domain.low);
  const double child_count = count_children(domain);
  if (child_count > kMaxChildCount && !grid_resolution_) {
    return std::ranges::any_of(std::views::iota(0, kMaxAlternativeSampleCount), [&](int) {
      const double step = kAlternativeStepWidth * random.sample_normal();
      return accept(domain.decode_coordinate(domain.from_unit(domain.to_unit(coordinate) + step)));
    });
  }
  const double preferred_index =
      domain.step > 0 ? std::round((coordinate - domain.low) / domain.step) : 0;
  const auto try_index = [&](double index) {
    return index >= branch.first_open_index && index < child_count && index != preferred_index &&
           accept(get_child_value(domain, index));
  };
  double upper_index = std::max(preferred_index, branch.first_open_index);
  double lower_index = upper_index - 1;
  while (upper_index < child_count || lower_index >= branch.first_open_index) {
    if (try_index(upper_index++) || try_index(lower_index--)) return true;
  }
  return false;
}

}  // namespace lehr
