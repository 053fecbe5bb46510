// Duplicate avoidance for define-by-run studies: a trie of the values that trials have received.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <functional>
#include <set>

#include "base/random.h"
#include "search_spaces/suggestion.h"

namespace lehr {

/// A node is a sequence of values, identified by its hash, and stores the request that follows
/// them. A node is *closed* if a trial ended there or all of its children are closed. The trie does
/// not depend on inferred conditions, so it is exact for any program whose requests depend only on
/// the values that it received. A trial that contradicts the trie discards the affected part.
class RequestTrie {
 public:
  using NodeId = std::size_t;
  /// Returns the preferred value for a request.
  using ValueChooser = std::function<Json(const ParameterRequest&)>;

  enum class PathEnd : std::uint8_t {
    complete,
    stopped,      ///< The trial failed or was pruned after its last expected request.
    interrupted,  ///< It may have had further requests. The second such trial closes the node.
  };

  struct Path {
    SuggestionList suggestions;
    NodeId end = 0;  ///< The first node with no known request.
  };

  /// With `grid_resolution`, a continuous range has that many values.
  explicit RequestTrie(std::optional<int> grid_resolution) : grid_resolution_(grid_resolution) {}

  /// `suggestions` must be non-empty.
  void add_path(const SuggestionList& suggestions, PathEnd end);
  bool is_exhausted() const { return is_closed(0); }
  /// Returns false if two trials made different requests after the same values.
  bool is_consistent() const { return is_consistent_; }

  /// Follows the preferred values while the requests are known.
  Path follow_path(const ValueChooser& choose_value) const;
  bool has_complete_trial(NodeId node) const;
  /// Like follow_path(), but avoids closed nodes and `reserved_nodes` by taking the nearest other
  /// values. Returns std::nullopt if there is no such path.
  std::optional<Path> find_open_path(const ValueChooser& choose_value,
                                     const std::set<NodeId>& reserved_nodes, Random& random) const;

 private:
  struct Branch {
    RequestPointer request;
    double first_open_index = 0;  // The children for all earlier values are closed.
  };

  double count_children(const Domain& domain) const;
  Json get_child_value(const Domain& domain, double index) const;
  bool is_closed(NodeId node) const;
  void discard_contradicted_branches();
  /// Calls `accept` with other values than `preferred`, nearest first, until it returns true.
  bool visit_alternatives(const Branch& branch, const Json& preferred, Random& random,
                          const std::function<bool(const Json&)>& accept) const;
  bool extend_path(Path& path, const ValueChooser& choose_value,
                   const std::set<NodeId>& reserved_nodes, Random& random) const;

  std::optional<int> grid_resolution_;
  bool is_consistent_ = true;
  boost::unordered_flat_map<NodeId, Branch> branches_;
  boost::unordered_flat_map<NodeId, PathEnd> leaves_;
};

}  // namespace lehr
