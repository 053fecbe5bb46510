#include "studies/config/config_file.h"

#include <fmt/format.h>

#include <algorithm>

#include "studies/config/document_editor.h"
#include "studies/config/study_file.h"
#include "studies/config/yaml_writer.h"

namespace lehr {
namespace {

/// Creates the dotted path `name`, or a literal key if a prefix of it already has a value.
Json& add_key(Json& tree, const std::string& name) {
  const std::size_t dot = name.find('.');
  if (dot == std::string::npos) return tree[name];
  Json& child = tree.emplace(name.substr(0, dot), Json::object()).first.value();
  return child.is_object() ? add_key(child, name.substr(dot + 1)) : tree[name];
}

/// Returns the shortest other name in `params` that is a dotted prefix of `name`, or "".
std::string find_enclosing_parameter(const Json& params, const std::string& name) {
  for (std::size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1)) {
    if (params.contains(name.substr(0, dot))) return name.substr(0, dot);
  }
  return "";
}

/// Returns `params` as nested maps.
Json make_parameter_tree(const Json& params) {
  StringList names = Field(params).get_keys();
  // `a` must be set before `a.b`, which it would otherwise overwrite.
  const auto nested = std::ranges::stable_partition(names, [&](const std::string& name) {
    return find_enclosing_parameter(params, name).empty();
  });
  std::ranges::sort(nested);
  Json tree = Json::object();
  for (const std::string& name : names) add_key(tree, name) = params[name];
  return tree;
}

/// Moves each parameter `a.b` into the value of the parameter `a`, if that value is a map.
Json nest_in_map_values(const Json& params) {
  Json result = params;
  for (const auto& [name, value] : params.items()) {
    const std::string outer_name = find_enclosing_parameter(params, name);
    if (outer_name.empty() || !params[outer_name].is_object()) continue;
    add_key(result[outer_name], name.substr(outer_name.size() + 1)) = value;
    result.erase(name);
  }
  return result;
}

}  // namespace

ConfigFile::ConfigFile(const Field& field, const fs::path& working_directory) {
  const std::string value = field.is_present() ? field.as_string() : "json";
  is_yaml_ = !fold_case(value).ends_with("json");
  if (contains({"json", "yaml"}, fold_case(value))) return;
  template_path_ = value;
  const fs::path path = working_directory / template_path_;
  try {
    const std::string text(strip_bom(read_text_file(path, kMaxStudyFileBytes)));
    template_ = std::make_shared<Document>(is_yaml_ ? Document::parse_yaml(text)
                                                    : Document::parse_json(text));
  } catch (const DocumentError& error) {
    field.throw_error(fmt::format("{}:{}: {}", path.string(), error.get_line(), error.what()));
  } catch (const InputError& error) {
    field.throw_error(error.what());
  }
  if (!template_->root || template_->nodes[*template_->root].kind != DocumentNode::Kind::map) {
    field.throw_error(fmt::format("{}: expected one {} document that is a map", path.string(),
                                  is_yaml_ ? "YAML" : "JSON"));
  }
}

bool ConfigFile::has_key(const std::string& parameter) const {
  return !template_ || !find_node_path(*template_, parameter).empty();
}

std::string ConfigFile::format_contents(const Json& params) const {
  if (!template_) {
    const Json tree = make_parameter_tree(params);
    return is_yaml_ ? to_yaml(tree) : dump_json(tree, 2) + '\n';
  }
  Json template_params = Json::object();
  std::map<std::string, NodePath> paths;
  for (const auto& [name, value] : params.items()) {
    paths[name] = find_node_path(*template_, name);
    if (!paths[name].empty()) template_params[name] = value;
  }
  template_params = nest_in_map_values(template_params);
  std::vector<DocumentEdit> edits;
  for (const auto& [name, value] : template_params.items())
    edits.push_back({name, paths[name], value});
  return apply_edits(*template_, edits, is_yaml_);
}

}  // namespace lehr
