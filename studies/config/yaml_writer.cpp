#include "studies/config/yaml_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cctype>

#include "base/text.h"

namespace lehr {
namespace {

/// A JSON string is a YAML string, except for the characters that YAML 1.1 forbids or treats as
/// line breaks: U+007F to U+009F, U+2028, U+2029, U+FEFF, U+FFFE and U+FFFF.
std::string format_quoted_string(const std::string& value) {
  const std::string json = dump_json(value);
  std::string text;
  for (std::size_t i = 0; i < json.size();) {
    const auto lead_byte = static_cast<unsigned char>(json[i]);
    const std::string character = json.substr(i, std::max(1, std::countl_one(lead_byte)));
    const bool needs_escape =
        (character >= "\x7f" && character <= "\xc2\x9f") ||
        (character.size() == 3 &&
         contains({"\u2028", "\u2029", "\ufeff", "\xef\xbf\xbe", "\xef\xbf\xbf"}, character));
    text += needs_escape ? Json(character).dump(-1, ' ', true).substr(1, 6) : character;
    i += character.size();
  }
  return text;
}

/// Quotes every key that a parser could read as anything but that string.
std::string format_yaml_key(const std::string& key) {
  const auto is_word_character = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  };
  const bool is_word = !key.empty() && std::isalpha(static_cast<unsigned char>(key[0])) != 0 &&
                       std::ranges::all_of(key, is_word_character);
  const StringList literals{"true", "false", "yes", "no", "on", "off", "y", "n", "null"};
  return is_word && !contains(literals, fold_case(key)) ? key : format_quoted_string(key);
}

bool needs_block_style(const Json& value) {
  if (value.is_object()) return !value.empty();
  return value.is_array() &&
         std::ranges::any_of(value, [](const Json& item) { return item.is_structured(); });
}

void append_block_yaml(const Json& collection, const std::string& indentation, std::string& text) {
  for (const auto& [key, value] : collection.items()) {
    text += indentation + (collection.is_object() ? format_yaml_key(key) + ':' : "-");
    if (collection.is_object() && needs_block_style(value)) {
      append_block_yaml(value, indentation + "  ", text += '\n');
    } else {
      text += fmt::format(" {}\n", format_flow_yaml(value));
    }
  }
}

}  // namespace

std::string format_flow_yaml(const Json& value) {
  if (value.is_string()) return format_quoted_string(value.get<std::string>());
  if (value.is_structured()) {
    StringList items;
    for (const auto& [key, item] : value.items()) {
      items.push_back((value.is_object() ? format_yaml_key(key) + ": " : "") +
                      format_flow_yaml(item));
    }
    return value.is_object() ? '{' + join(items) + '}' : '[' + join(items) + ']';
  }
  std::string text = dump_json(value);
  // PyYAML parses 1e-05 as a string, and 1.0e-05 as a number.
  const std::size_t exponent_index = text.find('e');
  if (value.is_number_float() && exponent_index != std::string::npos &&
      text.find('.') == std::string::npos)
    text.insert(exponent_index, ".0");
  return text;
}

std::string to_yaml(const Json& tree) {
  if (!needs_block_style(tree)) return format_flow_yaml(tree) + '\n';
  std::string text;
  append_block_yaml(tree, "", text);
  return text;
}

}  // namespace lehr
