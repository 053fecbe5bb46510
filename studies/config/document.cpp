#include "studies/config/document.h"

#include <set>

#include "base/text.h"

namespace lehr {
namespace {

/// Appends the entries that the value of a merge key contributes. `path` ends at that value.
/// `defined_keys` take precedence, and so do earlier maps of a list over later ones.
void append_merged_entries(const Document& document, const std::vector<NodeIndex>& path,
                           std::set<std::string_view>& defined_keys,
                           std::vector<DocumentEntry>& entries) {
  const DocumentNode& node = document.nodes[path.back()];
  if (node.kind != DocumentNode::Kind::map) {
    for (const NodeIndex child : node.children) {
      std::vector<NodeIndex> child_path = path;
      child_path.push_back(child);
      append_merged_entries(document, child_path, defined_keys, entries);
    }
    return;
  }
  for (DocumentEntry& entry : document.list_entries(path.back())) {
    if (!defined_keys.insert(document.nodes[entry.key].text).second) continue;
    entry.value_path.insert(entry.value_path.begin(), path.begin(), path.end());
    entries.push_back(std::move(entry));
  }
}

}  // namespace

std::string_view DocumentNode::get_standard_tag() const {
  constexpr std::string_view kPrefix = "tag:yaml.org,2002:";
  return tag.starts_with(kPrefix) ? std::string_view(tag).substr(kPrefix.size()) : "";
}

bool DocumentNode::is_null() const {
  if (!tag.empty()) return get_standard_tag() == "null";
  return is_plain && contains({"", "~", "null", "Null", "NULL"}, text);
}

bool DocumentNode::is_merge_key() const {
  return tag.empty() ? is_plain && text == "<<" : get_standard_tag() == "merge";
}

NodeIndex Document::resolve_alias(NodeIndex index) const {
  return nodes[index].kind == DocumentNode::Kind::alias ? nodes[index].children[0] : index;
}

std::vector<DocumentEntry> Document::list_entries(NodeIndex map_index) const {
  const std::vector<NodeIndex>& children = nodes[map_index].children;
  std::set<std::string_view> defined_keys;
  for (std::size_t i = 0; i < children.size(); i += 2)
    defined_keys.insert(nodes[resolve_alias(children[i])].text);
  std::vector<DocumentEntry> entries;
  for (std::size_t i = 0; i < children.size(); i += 2) {
    const NodeIndex key = resolve_alias(children[i]);
    if (nodes[key].is_merge_key()) {
      append_merged_entries(*this, {children[i + 1]}, defined_keys, entries);
    } else {
      entries.push_back({key, {children[i + 1]}});
    }
  }
  return entries;
}

}  // namespace lehr
