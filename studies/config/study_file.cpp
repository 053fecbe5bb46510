#include "studies/config/study_file.h"

#include <fmt/format.h>

#include <cmath>
#include <functional>
#include <utility>

#include "base/field.h"
#include "studies/config/document.h"
#include "studies/config/study_override.h"

namespace lehr {
namespace {

Json parse_plain_scalar(const std::string& text, const std::string& key_path) {
  const std::string folded = fold_case(text);
  if (folded == "true" || folded == "false") return folded == "true";
  const auto number = parse_number(text);
  if (!number || !std::isfinite(*number)) return text;
  if (text.find_first_of(".eE") != std::string::npos) return *number;
  const bool is_zero_padded = text.size() > 1 && text.front() == '0';
  if (is_zero_padded) return text;
  if (Json integer = parse_integer(text); !integer.is_null()) return integer;
  // A bound or a target may be rounded, but a program receives a listed value.
  if (key_path.starts_with("space.") && key_path.find(".values[") != std::string::npos) {
    throw FieldError(key_path,
                     fmt::format("the integer {:.60} exceeds 64 bits; quote it to pass it as text, "
                                 "or append .0 to round it to a float",
                                 text));
  }
  return *number;
}

/// Whether `key_path` is in a section whose scalars are always strings.
bool is_string_section(const std::string& key_path) {
  const std::string section = key_path.substr(0, key_path.find_first_of(".["));
  return contains(
      {"name", "warm_start", "command", "worker", "env", "config", "result", "watch", "launcher"},
      section);
}

/// Converts the nodes of a YAML document to JSON, with aliases and merge keys expanded.
class YamlConverter {
 public:
  using LineRecorder = std::function<void(const std::string& key_path, int line)>;

  YamlConverter(const Document& document, LineRecorder record_line)
      : document_(&document), record_line_(std::move(record_line)) {}

  Json convert_node(NodeIndex index, const std::string& key_path) {
    path_bytes_ += key_path.size();
    if (path_bytes_ > Document::kMaxExpandedBytes) {
      throw FieldError("", fmt::format("too large: the limit is {} bytes of keys, aliases included",
                                       Document::kMaxExpandedBytes));
    }
    index = document_->resolve_alias(index);
    const DocumentNode& node = document_->nodes[index];
    const std::string_view type = node.get_standard_tag();
    if (!node.tag.empty() &&
        !contains({"str", "int", "float", "bool", "null", "seq", "map"}, type)) {
      throw FieldError(key_path, "has an unknown YAML tag; quote a value that starts with !");
    }
    if (node.kind == DocumentNode::Kind::map) return convert_map(index, key_path);
    if (node.kind == DocumentNode::Kind::scalar) return convert_scalar(node, key_path);
    Json list = Json::array();
    for (const NodeIndex item : node.children) {
      const std::string item_path = fmt::format("{}[{}]", key_path, list.size());
      record_line_(item_path, document_->nodes[item].line);
      list.push_back(convert_node(item, item_path));
    }
    return list;
  }

 private:
  static Json convert_scalar(const DocumentNode& node, const std::string& key_path) {
    if (node.is_null()) return {};
    const std::string_view type = node.get_standard_tag();
    if (is_string_section(key_path) || type == "str" || (type.empty() && !node.is_plain))
      return node.text;
    Json value = parse_plain_scalar(node.text, key_path);
    const Field field(value, key_path);
    if (type == "float") return field.as_double();
    if (type == "bool") return field.as_bool(false);
    if (type == "int" && !value.is_number_integer()) return field.as_integer();
    return value;
  }

  Json convert_map(NodeIndex index, const std::string& key_path) {
    Json map = Json::object();
    for (const DocumentEntry& entry : document_->list_entries(index)) {
      const DocumentNode& key = document_->nodes[entry.key];
      if (key.kind != DocumentNode::Kind::scalar)
        throw FieldError(key_path, "has a key that is not a scalar");
      const std::string entry_path =
          key_path.empty() ? key.text : fmt::format("{}.{}", key_path, key.text);
      record_line_(entry_path, key.line);
      if (map.contains(key.text)) throw FieldError(entry_path, "duplicate key");
      map[key.text] = convert_node(entry.value_path.back(), entry_path);
    }
    return map;
  }

  const Document* document_;
  LineRecorder record_line_;
  std::size_t path_bytes_ = 0;
};

/// Parses the value of an override. Throws InputError.
Json parse_override_value(const std::string& text, const std::string& key_path) {
  if (text.empty() && key_path.starts_with("env.")) return text;
  const Document document = Document::parse_yaml(text);
  const bool is_single_line = text.find('\n') == std::string::npos;
  const std::size_t value_end = document.nodes.empty() ? 0 : document.nodes[0].end;
  if (is_single_line && text.find('#', value_end) != std::string::npos)
    throw InputError("# starts a YAML comment; put the value in quotes, as in KEY='\"a #b\"'");
  if (!document.root) return {};
  return YamlConverter(document, [](const std::string& /*key_path*/, int /*line*/) {})
      .convert_node(*document.root, key_path);
}

}  // namespace

StudyFile::StudyFile(const fs::path& path)
    : StudyFile(from_text(path.string(), read_text_file(path, kMaxStudyFileBytes))) {}

StudyFile StudyFile::from_text(std::string name, std::string text) {
  if (text.size() > kMaxStudyFileBytes)
    throw InputError(fmt::format("{}: too large; the limit is {} bytes", name, kMaxStudyFileBytes));
  StudyFile file(std::move(name), {});
  file.text_ = std::move(text);
  try {
    const Document document = Document::parse_yaml(std::string(strip_bom(file.text_)));
    if (!document.root || document.nodes[*document.root].kind != DocumentNode::Kind::map)
      throw FieldError("", "expected one YAML document with keys such as name and space");
    const auto record_line = [&](const std::string& key_path, int line) {
      file.locations_[key_path] = {file.name_, line};
    };
    file.tree_ = YamlConverter(document, record_line).convert_node(*document.root, "");
  } catch (const DocumentError& error) {
    throw InputError(fmt::format("{}:{}: {}", file.name_, error.get_line(), error.what()));
  } catch (const FieldError& error) {
    throw InputError(file.format_error(error));
  }
  return file;
}

void StudyFile::apply_override(const std::string& assignment, const std::string& origin) {
  // No error quotes the value, which may be a secret.
  const std::size_t equals_index = assignment.find('=');
  std::string key_path = assignment.substr(0, equals_index);
  if (equals_index == 0 || equals_index == std::string::npos) {
    throw InputError(fmt::format("{} {}: expected key.path=value", origin,
                                 key_path.substr(0, key_path.find_first_of(": "))));
  }
  try {
    key_path = merge_override(tree_, key_path,
                              parse_override_value(assignment.substr(equals_index + 1), key_path));
  } catch (const FieldError& error) {
    throw InputError(fmt::format("{}: {}", origin, error.what()));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{} {}: {}", origin, key_path, error.what()));
  }
  if (key_path.empty()) return;
  std::erase_if(locations_, [&](const auto& entry) {
    return entry.first.starts_with(key_path + '.') || entry.first.starts_with(key_path + '[');
  });
  locations_[key_path] = {.origin = origin, .is_override = true};
}

SourceLocation StudyFile::get_location(std::string key_path) const {
  while (!locations_.contains(key_path)) {
    const std::size_t parent_length = key_path.find_last_of(".[");
    if (parent_length == std::string::npos) return {name_};
    key_path.resize(parent_length);
  }
  return locations_.at(key_path);
}

std::string StudyFile::format_error(const FieldError& error) const {
  const SourceLocation location = get_location(error.get_path());
  if (location.line == 0) return fmt::format("{}: {}", location.origin, error.what());
  return fmt::format("{}:{}: {}", location.origin, location.line, error.what());
}

}  // namespace lehr
