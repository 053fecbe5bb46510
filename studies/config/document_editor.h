// Replaces values in the text of a YAML or JSON document, and leaves all other bytes unchanged.
#pragma once

#include "base/json.h"
#include "studies/config/document.h"

namespace lehr {

/// The nodes from the root down to a value. An alias is followed by its target.
using NodePath = std::vector<NodeIndex>;

struct DocumentEdit {
  std::string name;  ///< For error messages.
  NodePath path;
  Json value;
};

/// Returns the path of the value that `name` denotes: a key of the root map, or keys and list
/// indices joined by dots. Keys may contain dots. Returns an empty path if there is no such value.
NodePath find_node_path(const Document& document, const std::string& name);

/// Returns the document's text with the edits applied. A replaced node keeps its anchor, so its
/// aliases have the new value too. An edit below an alias replaces that alias by an edited copy of
/// its target, and leaves the target unchanged. Throws InputError if one edit is inside another.
std::string apply_edits(const Document& document, const std::vector<DocumentEdit>& edits,
                        bool is_yaml);

}  // namespace lehr
