#include "studies/config/document_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.h"

namespace lehr {
namespace {

constexpr std::size_t kMaxNestingDepth = 32;
constexpr std::size_t kMaxKeysPerMap = 2000;
constexpr std::size_t kMaxValueCount = 200'000;

void check_size_limit(std::size_t size, std::size_t limit, const char* unit, int line) {
  if (size > limit) {
    throw DocumentError(
        line, fmt::format("too large: the limit is {} {}, aliases included", limit, unit));
  }
}

/// Whether a YAML 1.1 parser reads the key as a string. `1` and `"1"` are different keys.
bool is_string_key(const DocumentNode& key) {
  if (!key.is_plain || key.get_standard_tag() == "str") return true;
  return !key.is_null() && !key.is_merge_key() && !parse_number(key.text) &&
         !contains({"true", "false", "yes", "no", "on", "off"}, fold_case(key.text));
}

}  // namespace

NodeIndex DocumentBuilder::append_node(DocumentNode node) {
  check_size_limit(open_collections_.size(), kMaxNestingDepth, "levels of nesting", node.line);
  const NodeIndex index = document_.nodes.size();
  if (!node.anchor.empty()) nodes_by_anchor_[node.anchor] = index;
  sizes_.push_back({.byte_count = node.text.size() + node.tag.size()});
  document_.nodes.push_back(std::move(node));
  return index;
}

void DocumentBuilder::add_node(DocumentNode node) {
  const NodeIndex index = append_node(std::move(node));
  if (document_.nodes[index].kind == DocumentNode::Kind::scalar) {
    attach_node(index);
  } else {
    open_collections_.push_back(index);
  }
}

void DocumentBuilder::add_alias(DocumentNode node, const std::string& anchor) {
  const auto found = nodes_by_anchor_.find(anchor);
  if (found == nodes_by_anchor_.end()) {
    throw DocumentError(node.line,
                        "not valid YAML: an alias has no anchor; quote a value that starts with *");
  }
  if (std::ranges::count(open_collections_, found->second) > 0)
    throw DocumentError(node.line, "too large: an alias refers to a collection that contains it");
  node.kind = DocumentNode::Kind::alias;
  node.children = {found->second};
  const NodeIndex index = append_node(std::move(node));
  sizes_[index] = sizes_[found->second];
  attach_node(index);
}

void DocumentBuilder::close_collection(std::optional<std::size_t> end) {
  const NodeIndex index = open_collections_.back();
  open_collections_.pop_back();
  DocumentNode& node = document_.nodes[index];
  if (end) {
    node.end = *end;
  } else if (!node.children.empty()) {
    node.end = document_.nodes[node.children.back()].end;
  }
  if (node.kind == DocumentNode::Kind::map) check_map(node);
  attach_node(index);
}

void DocumentBuilder::attach_node(NodeIndex index) {
  const DocumentNode& node = document_.nodes[index];
  if (open_collections_.empty()) {
    if (node.is_null()) return;
    if (document_.root) throw DocumentError(node.line, "expected one YAML document, not several");
    document_.root = index;
    return;
  }
  DocumentNode& parent = document_.nodes[open_collections_.back()];
  const bool is_scalar_key = parent.kind == DocumentNode::Kind::map &&
                             parent.children.size() % 2 == 0 &&
                             node.kind == DocumentNode::Kind::scalar;
  parent.children.push_back(index);
  ExpandedSize& size = sizes_[open_collections_.back()];
  size.value_count += is_scalar_key ? 0 : sizes_[index].value_count;
  size.byte_count += sizes_[index].byte_count;
  size.height = std::max(size.height, sizes_[index].height + 1);
  check_size_limit(size.value_count, kMaxValueCount, "values", node.line);
  check_size_limit(size.byte_count, Document::kMaxExpandedBytes, "bytes of text", node.line);
  check_size_limit(size.height, kMaxNestingDepth, "levels of nesting", node.line);
}

void DocumentBuilder::check_map(const DocumentNode& map) const {
  if (map.children.size() / 2 > kMaxKeysPerMap) {
    throw DocumentError(map.line, fmt::format("a map has {} keys; the limit is {}",
                                              map.children.size() / 2, kMaxKeysPerMap));
  }
  std::set<std::pair<std::string_view, bool>> keys;
  for (std::size_t i = 0; i < map.children.size(); i += 2) {
    const DocumentNode& key = document_.nodes[document_.resolve_alias(map.children[i])];
    if (key.kind == DocumentNode::Kind::scalar &&
        !keys.emplace(key.text, is_string_key(key)).second) {
      throw DocumentError(document_.nodes[map.children[i]].line,
                          fmt::format("{:.100}: duplicate key", key.text));
    }
    if (key.is_merge_key()) check_merge_value(map.children[i + 1]);
  }
}

void DocumentBuilder::check_merge_value(NodeIndex index) const {
  const auto is_map = [this](NodeIndex item) {
    return document_.nodes[document_.resolve_alias(item)].kind == DocumentNode::Kind::map;
  };
  const DocumentNode& value = document_.nodes[document_.resolve_alias(index)];
  const bool is_map_list =
      value.kind == DocumentNode::Kind::sequence && std::ranges::all_of(value.children, is_map);
  if (!is_map(index) && !is_map_list) {
    throw DocumentError(document_.nodes[index].line,
                        "not valid YAML: the value of << must be a map or a list of maps");
  }
}

Document DocumentBuilder::finish_document(std::string text) {
  document_.text = std::move(text);
  return std::move(document_);
}

}  // namespace lehr
