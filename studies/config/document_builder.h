// DocumentBuilder: assembles a Document from a parser's nodes, and enforces the size limits.
#pragma once

#include <map>

#include "studies/config/document.h"

namespace lehr {

/// Every method throws DocumentError if the nodes violate a limit or a rule of YAML's data model.
class DocumentBuilder {
 public:
  /// Adds a scalar, or opens a sequence or map that receives the nodes up to close_collection().
  void add_node(DocumentNode node);
  /// Adds an alias of the last node with this anchor.
  void add_alias(DocumentNode node, const std::string& anchor);
  /// Without `end`, the collection ends with its last child.
  void close_collection(std::optional<std::size_t> end);
  Document finish_document(std::string text);

 private:
  /// The size of a node with its aliases expanded.
  struct ExpandedSize {
    std::size_t value_count = 1;
    std::size_t byte_count = 0;
    std::size_t height = 0;
  };

  NodeIndex append_node(DocumentNode node);
  /// Attaches a complete node to the innermost open collection, or makes it the root.
  void attach_node(NodeIndex index);
  void check_map(const DocumentNode& map) const;
  void check_merge_value(NodeIndex index) const;

  Document document_;
  std::vector<ExpandedSize> sizes_;  // By node index.
  std::vector<NodeIndex> open_collections_;
  std::map<std::string, NodeIndex> nodes_by_anchor_;
};

}  // namespace lehr
