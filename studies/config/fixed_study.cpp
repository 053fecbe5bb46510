#include "studies/config/fixed_study.h"

#include <fmt/format.h>

#include <algorithm>

#include "studies/config/placeholders.h"
#include "studies/config/study.h"
#include "studies/config/yaml_writer.h"

namespace lehr {
namespace {

/// Returns a parameter definition whose start point, and so its first trial, is `value`.
Json make_fixed_parameter(const Json& value) {
  if (!value.is_array()) return {{"type", "choice"}, {"values", Json::array({value})}};
  Json items = Json::array();
  for (const Json& item : value) {
    if (std::count(items.begin(), items.end(), item) == 0) items.push_back(item);
  }
  if (items.empty()) items.push_back(0);
  return {{"type", "list"},
          {"length", value.size()},
          {"item", {{"type", "choice"}, {"values", items}}},
          {"start", value}};
}

/// A user's program receives values only as parameters, so they stay in the space. Arguments and
/// environment variables that refer to an inactive parameter are removed.
void fix_program_parameters(Json& tree, const Json& params) {
  Json inactive = Json::object();
  if (has_dynamic_space(Field(tree))) tree["space"] = Json::object();
  for (const std::string& name : Field(tree)["space"].get_keys()) {
    if (!params.contains(name)) inactive[name] = nullptr;
  }
  tree["space"] = Json::object();
  for (const auto& [name, value] : params.items())
    tree["space"][name] = make_fixed_parameter(value);
  if (tree.contains("command"))
    tree["command"] = expand_placeholders(parse_arguments(Field(tree["command"])), inactive);
  for (const std::string& name : Field(tree)["env"].get_keys()) {
    if (expand_placeholders({to_display_string(tree["env"][name])}, inactive).empty())
      tree["env"].erase(name);
  }
  tree["budget"] = {{"trials", 1}};
}

}  // namespace

std::string make_fixed_study(const Json& definition, const fs::path& working_directory,
                             const Json& params) {
  Json tree = definition;
  for (const char* key : {"budget", "workers", "optimizer", "prune", "confirm", "reproducible",
                          "constraints", "queue", "warm_start", "stop", "fingerprint"})
    tree.erase(key);
  tree["name"] = fmt::format("{:.45}-best", to_display_string(tree["name"]));
  if (tree.contains("trainer")) {
    tree["space"] = Json::object();
    tree["trainer"].update(params);
    Json& table_path = tree["trainer"]["data"]["recordings"];
    table_path = (working_directory / to_display_string(table_path)).lexically_normal().string();
    return to_yaml(tree);
  }
  fix_program_parameters(tree, params);
  return fmt::format(
      "# The program runs in this file's directory. The original study ran it in\n# {}\n{}",
      sanitize_text(working_directory.string()), to_yaml(tree));
}

}  // namespace lehr
