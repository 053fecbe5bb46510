// Document: the syntax tree of a YAML or JSON file, with the source position of every node.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace lehr {

/// Invalid syntax or an exceeded size limit. The message has no file name, and quotes no value,
/// because values may be secrets.
class DocumentError : public InputError {
 public:
  DocumentError(int line, const std::string& message) : InputError(message), line_(line) {}
  /// Counts from 1.
  int get_line() const { return line_; }

 private:
  int line_;
};

/// An index into Document::nodes.
using NodeIndex = std::size_t;

struct DocumentNode {
  enum class Kind : std::uint8_t { scalar, sequence, map, alias };

  Kind kind = Kind::scalar;
  std::string text;       ///< The value of a scalar, without quotes or escapes.
  bool is_plain = false;  ///< Whether a scalar is unquoted, so that its text determines its type.
  std::string tag;        ///< Resolved, such as `tag:yaml.org,2002:str`; empty if there is none.
  std::string anchor;
  /// The items of a sequence, the alternating keys and values of a map, or the target of an alias.
  std::vector<NodeIndex> children;
  /// The byte range in Document::text, including the anchor and the tag.
  std::size_t begin = 0;
  std::size_t end = 0;
  int line = 0;  ///< Counts from 1.
  /// Whether this is a block sequence that starts in the column of its key.
  bool is_indentless = false;

  /// Returns the name of a tag of the standard schema, such as `str`, and "" for any other tag.
  std::string_view get_standard_tag() const;
  bool is_null() const;
  bool is_merge_key() const;
};

struct DocumentEntry {
  NodeIndex key = 0;  ///< Never an alias.
  /// The nodes from a child of the map down to the value. Has one item unless the entry is merged.
  std::vector<NodeIndex> value_path;
};

struct Document {
  /// The limit on the bytes of all scalars, with aliases expanded.
  static constexpr std::size_t kMaxExpandedBytes = 16 << 20;

  std::string text;
  std::vector<DocumentNode> nodes;  ///< In source order.
  std::optional<NodeIndex> root;    ///< Absent if the text has no document other than null.

  /// Parses UTF-8 text without a byte order mark. Throws DocumentError on invalid syntax, on a
  /// duplicate key, on a second document, or if a size limit is exceeded.
  static Document parse_yaml(const std::string& source);
  /// Like parse_yaml(), for strict JSON.
  static Document parse_json(const std::string& source);

  /// Returns the target of an alias, and any other node itself.
  NodeIndex resolve_alias(NodeIndex index) const;
  /// Returns the entries of a map in source order, with each `<<` key replaced by the entries that
  /// it contributes.
  std::vector<DocumentEntry> list_entries(NodeIndex map_index) const;
};

}  // namespace lehr
