#include "studies/config/document_editor.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>

#include "base/text.h"
#include "studies/config/yaml_writer.h"

namespace lehr {
namespace {

using NodeKind = DocumentNode::Kind;

/// Returns the nodes from a child of `parent` down to the value of `key`; none if it is absent.
NodePath find_child_path(const Document& document, NodeIndex parent, const std::string& key) {
  const DocumentNode& node = document.nodes[parent];
  if (node.kind == NodeKind::sequence) {
    for (std::size_t i = 0; i < node.children.size(); ++i) {
      if (std::to_string(i) == key) return {node.children[i]};
    }
  }
  if (node.kind != NodeKind::map) return {};
  for (const DocumentEntry& entry : document.list_entries(parent)) {
    const DocumentNode& key_node = document.nodes[entry.key];
    if (key_node.kind != NodeKind::scalar || key_node.text != key) continue;
    // A member of a set, as in `{a, b}`, has no position for a value.
    const bool has_colon =
        document.text.find(':', key_node.end) < document.nodes[entry.value_path.back()].begin;
    return has_colon ? entry.value_path : NodePath();
  }
  return {};
}

/// Extends `path` by the nodes that `name` denotes. Prefers the longest matching key.
NodePath extend_node_path(const Document& document, NodePath path, const std::string& name) {
  if (document.nodes[path.back()].kind == NodeKind::alias)
    path.push_back(document.resolve_alias(path.back()));
  for (std::size_t length = name.size(); length != std::string::npos && length > 0;
       length = name.rfind('.', length - 1)) {
    NodePath extended = find_child_path(document, path.back(), name.substr(0, length));
    if (extended.empty()) continue;
    extended.insert(extended.begin(), path.begin(), path.end());
    if (length < name.size())
      extended = extend_node_path(document, extended, name.substr(length + 1));
    if (!extended.empty()) return extended;
  }
  return {};
}

[[noreturn]] void throw_overlap_error(const DocumentEdit& inner, const DocumentEdit& outer) {
  throw InputError(fmt::format(
      "the parameter '{}' cannot be set in the config file, because the parameter '{}' replaces "
      "the value that contains it",
      inner.name, outer.name));
}

/// Whether a plain scalar's text is also a plain scalar inside brackets. Any other is a string.
bool is_flow_safe(const std::string& text) {
  return text.find_first_of(",[]{}?\n") == std::string::npos && !text.starts_with(':') &&
         !text.ends_with(':') && text != "-";
}

class DocumentEditor {
 public:
  DocumentEditor(const Document& document, const std::vector<DocumentEdit>& edits, bool is_yaml)
      : document_(&document), is_yaml_(is_yaml) {
    const auto is_alias = [&](NodeIndex index) { return get_node(index).kind == NodeKind::alias; };
    for (const DocumentEdit& edit : edits) {
      const auto first = std::find_if(edit.path.begin(), edit.path.end() - 1, is_alias);
      edits_by_node_[*first].push_back({&edit, {first, edit.path.end()}});
    }
    for (const DocumentEdit& edit : edits) check_overlap(edit);
    add_dangling_aliases();
  }

  std::string format_document() const {
    const std::string& source = document_->text;
    std::string text;
    std::size_t offset = 0;
    for (const auto& [index, edits] : edits_by_node_) {
      const DocumentNode& node = get_node(index);
      if (node.begin < offset) continue;  // An alias inside a replaced collection.
      text.append(source, offset, node.begin - offset);
      if (is_yaml_ && (node.is_indentless || text.ends_with(':') || text.ends_with('-')))
        text += ' ';
      if (!node.anchor.empty()) text += fmt::format("&{} ", node.anchor);
      text += format_node(index, {});
      offset = node.end;
      if (source[offset] == '#') text += ' ';
    }
    return text.append(source, offset);
  }

 private:
  /// An edit and the remainder of its path, which starts at the node that is being formatted.
  struct PendingEdit {
    const DocumentEdit* edit = nullptr;
    std::span<const NodeIndex> path;
  };
  using PendingEdits = std::vector<PendingEdit>;

  const DocumentNode& get_node(NodeIndex index) const { return document_->nodes[index]; }

  /// Throws if a collection on the edit's path is itself replaced.
  void check_overlap(const DocumentEdit& edit) const {
    for (const NodeIndex index : std::span(edit.path).first(edit.path.size() - 1)) {
      const auto found = edits_by_node_.find(index);
      if (found == edits_by_node_.end()) continue;
      for (const PendingEdit& other : found->second) {
        if (other.path.size() == 1) throw_overlap_error(edit, *other.edit);
      }
    }
  }

  /// Replacing a collection removes the anchors inside it, so their aliases must become copies.
  void add_dangling_aliases() {
    std::vector<NodeIndex> aliases;
    for (NodeIndex index = 0; index < document_->nodes.size(); ++index) {
      if (get_node(index).kind != NodeKind::alias) continue;
      const NodeIndex target = document_->resolve_alias(index);
      const auto contains_target = [&](const auto& entry) {
        return entry.first < target && get_node(target).begin < get_node(entry.first).end;
      };
      if (std::ranges::any_of(edits_by_node_, contains_target)) aliases.push_back(index);
    }
    for (const NodeIndex index : aliases) edits_by_node_.try_emplace(index);
  }

  /// Returns the node's tag as it is written in the source and a space, or "" if it has no tag.
  std::string format_tag(const DocumentNode& node) const {
    if (node.tag.empty()) return "";
    const std::string& source = document_->text;
    const std::size_t begin = source.find('!', node.begin);
    const std::size_t end = std::min(source.find_first_of(" \t\r\n", begin), node.end);
    return source.substr(begin, end - begin) + ' ';
  }

  /// The value keeps an application's tag. A basic type's tag remains only if it fits the value.
  std::string format_replacement(const DocumentNode& node, const Json& value) const {
    if (!is_yaml_) return dump_json(value);
    const std::string_view type = node.get_standard_tag();
    const bool is_basic_type =
        node.tag == "!" || contains({"str", "int", "float", "bool", "null", "seq", "map"}, type);
    const bool keeps_tag = is_basic_type ? type == "float" && value.is_number() : !value.is_null();
    return (keeps_tag ? format_tag(node) : "") + format_flow_yaml(value);
  }

  /// Formats a node in flow style, without anchors or aliases. `edits` come from an enclosing
  /// alias, and take precedence over the edits of the node itself.
  std::string format_node(NodeIndex index, PendingEdits edits) const {
    const DocumentNode& node = get_node(index);
    if (const auto found = edits_by_node_.find(index); found != edits_by_node_.end())
      edits.insert(edits.end(), found->second.begin(), found->second.end());
    for (const PendingEdit& pending : edits) {
      if (pending.path.size() > 1) continue;
      if (edits[0].path.size() > 1) throw_overlap_error(*edits[0].edit, *pending.edit);
      return format_replacement(get_node(document_->resolve_alias(index)), pending.edit->value);
    }
    if (node.kind == NodeKind::scalar) {
      if (node.is_null() && node.tag.empty()) return "null";
      const bool stays_plain = node.is_plain && !node.text.empty() && is_flow_safe(node.text);
      return format_tag(node) + (stays_plain ? node.text : format_flow_yaml(node.text));
    }
    StringList items;
    for (std::size_t i = 0; i < node.children.size(); ++i) {
      const std::string item = format_node(node.children[i], select_edits(edits, node.children[i]));
      if (node.kind == NodeKind::map && i % 2 == 1) {
        items.back() += ": " + item;
      } else {
        items.push_back(item);
      }
    }
    if (node.kind == NodeKind::alias) return items[0];
    return format_tag(node) +
           (node.kind == NodeKind::map ? '{' + join(items) + '}' : '[' + join(items) + ']');
  }

  /// Returns the edits whose path continues at `child`, with the path advanced to it.
  static PendingEdits select_edits(const PendingEdits& edits, NodeIndex child) {
    PendingEdits selected;
    for (const PendingEdit& pending : edits) {
      if (pending.path[1] == child) selected.push_back({pending.edit, pending.path.subspan(1)});
    }
    return selected;
  }

  const Document* document_;
  bool is_yaml_;
  /// The keys are the nodes whose text is replaced: the first alias on a path, or else its end.
  std::map<NodeIndex, PendingEdits> edits_by_node_;
};

}  // namespace

NodePath find_node_path(const Document& document, const std::string& name) {
  return document.root ? extend_node_path(document, {*document.root}, name) : NodePath();
}

std::string apply_edits(const Document& document, const std::vector<DocumentEdit>& edits,
                        bool is_yaml) {
  return DocumentEditor(document, edits, is_yaml).format_document();
}

}  // namespace lehr
