// Document::parse_json(). nlohmann/json validates the text, but does not report token positions.
#include <fmt/format.h>

#include <algorithm>

#include "base/json.h"
#include "studies/config/document_builder.h"

namespace lehr {
namespace {

void check_json_syntax(const std::string& text) {
  try {
    // The callback discards every value.
    std::ignore = Json::parse(text, [](int, Json::parse_event_t, Json&) { return false; });
  } catch (const Json::parse_error& error) {
    const auto line = std::ranges::count(text.substr(0, error.byte - 1), '\n') + 1;
    throw DocumentError(static_cast<int>(line),
                        fmt::format("not valid JSON: {:.200}", error.what()));
  } catch (const Json::exception& error) {
    throw DocumentError(1, fmt::format("not valid JSON: {:.200}", error.what()));
  }
}

/// Returns the offset after the string, number or literal that starts at `begin` in valid JSON.
std::size_t find_scalar_end(const std::string& text, std::size_t begin) {
  if (text[begin] != '"') return std::min(text.find_first_of(",]} \t\r\n", begin), text.size());
  std::size_t offset = begin + 1;
  while (text[offset] != '"') offset += text[offset] == '\\' ? 2 : 1;
  return offset + 1;
}

}  // namespace

Document Document::parse_json(const std::string& source) {
  check_json_syntax(source);
  DocumentBuilder builder;
  int line = 1;
  for (std::size_t offset = 0; offset < source.size();) {
    const char character = source[offset];
    DocumentNode node{.begin = offset++, .line = line};
    if (character == '{' || character == '[') {
      node.kind = character == '{' ? DocumentNode::Kind::map : DocumentNode::Kind::sequence;
      builder.add_node(std::move(node));
    } else if (character == '}' || character == ']') {
      builder.close_collection(offset);
    } else if (character == '\n') {
      ++line;
    } else if (std::string_view(",: \t\r").find(character) == std::string_view::npos) {
      offset = node.end = find_scalar_end(source, node.begin);
      node.text = source.substr(node.begin, node.end - node.begin);
      node.is_plain = character != '"';
      if (!node.is_plain) node.text = Json::parse(node.text).get<std::string>();
      builder.add_node(std::move(node));
    }
  }
  return builder.finish_document(source);
}

}  // namespace lehr
