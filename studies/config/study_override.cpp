#include "studies/config/study_override.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/field.h"
#include "studies/config/objective.h"

namespace lehr {
namespace {

/// Whether the section is a map with a `kind`, whose short form is that kind.
bool has_kind_key(const std::string& path) { return path == "optimizer" || path == "launcher"; }

/// Returns the explicit or implied kind of the `optimizer` or `launcher` section; null if absent.
Json get_section_kind(const std::string& path, const Json& section) {
  if (!section.is_object()) return section;
  if (section.contains("kind")) return section["kind"];
  if (path == "optimizer") return "anneal";
  return section.contains("prefix") ? "prefix" : "slurm";
}

/// Parses all of `text` as a list index.
std::optional<std::size_t> parse_list_index(std::string_view text) {
  std::size_t index = 0;
  const char* begin = std::to_address(text.begin());
  const auto [end, error] = std::from_chars(begin, begin + text.size(), index);
  return error == std::errc() && end == begin + text.size() ? std::optional(index) : std::nullopt;
}

class OverrideMerger {
 public:
  OverrideMerger(Json& tree, Json value) : tree_(&tree), value_(std::move(value)) {}

  /// `remainder` is the part of the key path below `node`. It starts with `.` or `[`.
  std::string merge_value(Json& node, const std::string& path, std::string_view remainder) {
    if (remainder.empty()) return assign_value(node, path);
    // Removing a key that does not exist must not create or expand its section.
    if (value_.is_null() && node.is_null()) return path + std::string(remainder);
    if (value_.is_null() && path == "confirm" && !node.is_object())
      return path + std::string(remainder);
    const std::string_view first_key = remainder.substr(1, remainder.find_first_of(".[]", 1) - 1);
    const std::optional<std::size_t> index = parse_list_index(first_key);
    if (remainder[0] == '[' || (node.is_array() && index)) {
      remainder.remove_prefix(1 + first_key.size());
      if (remainder.starts_with(']')) remainder.remove_prefix(1);
      return merge_item(node, path, index, remainder);
    }
    // A list of one map, such as one objective, is equivalent to that map.
    if (node.is_array() && node.size() == 1 && node[0].is_object())
      return merge_item(node, path, 0, remainder);
    if (!node.is_object()) node = expand_short_form(node, path);
    const std::string key = select_key(node, path, remainder.substr(1));
    remainder.remove_prefix(1 + key.size());
    const std::string child_path = path.empty() ? key : path + '.' + key;
    if (value_.is_null() && (remainder.empty() || !node.contains(key))) {
      node.erase(key);
      return child_path + std::string(remainder);
    }
    return merge_value(node[key], child_path, remainder);
  }

 private:
  std::string merge_item(Json& node, const std::string& path, std::optional<std::size_t> index,
                         std::string_view remainder) {
    // A single value is the short form of a list of one item.
    if (!node.is_array()) node = node.is_null() ? Json::array() : Json::array({node});
    const std::size_t max_index = node.size() - (value_.is_null() && !node.empty() ? 1 : 0);
    if (!index || *index > max_index || (value_.is_null() && node.empty()) ||
        (!remainder.empty() && remainder[0] != '.' && remainder[0] != '[')) {
      throw FieldError(path, fmt::format("has {}; expected an index from [0] to [{}]",
                                         format_count(std::ssize(node), "item"), max_index));
    }
    if (value_.is_null() && remainder.empty()) {
      node.erase(*index);
      return path;
    }
    return merge_value(node[*index], fmt::format("{}[{}]", path, *index), remainder);
  }

  /// Returns the map that means the same as `node`.
  Json expand_short_form(const Json& node, const std::string& path) const {
    if (node.is_null() || (path == "confirm" && node.is_primitive())) return Json::object();
    if (has_kind_key(path) && node.is_string()) return {{"kind", node}};
    if (path.starts_with("space.") && path.ends_with(".length") && node.is_number())
      return {{"low", node}, {"high", node}};
    if ((path == "result.pattern" || path == "result.steps") && node.is_string()) {
      const std::vector<Field> objectives = Field(*tree_)["objective"].get_items();
      const bool has_metric = !objectives.empty() && objectives[0]["metric"].is_present();
      Json patterns;
      patterns[has_metric ? objectives[0]["metric"].as_string() : Objective::kDefaultMetric] = node;
      return patterns;
    }
    if (node.is_array())
      throw FieldError(path, fmt::format("is a list; select an item, as in {}[0]", path));
    throw FieldError(path, "is a single value and has no keys; set it as a whole");
  }

  /// Returns the prefix of `keys` that is a key of `map`. Names of parameters, metrics and columns
  /// may contain dots.
  std::string select_key(const Json& map, const std::string& path, std::string_view keys) const {
    for (std::size_t length = keys.size(); length != std::string_view::npos && length > 0;
         length = keys.find_last_of(".[", length - 1)) {
      std::string key(keys.substr(0, length));
      if (map.contains(key) && (length == keys.size() || !is_new_name(path, keys))) return key;
    }
    return std::string(is_new_name(path, keys) ? keys : keys.substr(0, keys.find_first_of(".[")));
  }

  /// Whether all of `keys` is one name, because the entries of the map at `path` cannot be nested.
  bool is_new_name(const std::string& path, std::string_view keys) const {
    if (keys.find('[') != std::string_view::npos) return false;
    if (path == "space") return value_.contains("type") && !keys.ends_with(".item");
    return contains({"result.pattern", "result.steps", "trainer.data.where"}, path) ||
           (path.starts_with("space.") && path.ends_with(".when")) ||
           (path.starts_with("queue") && path.find('.') == std::string::npos);
  }

  std::string assign_value(Json& node, const std::string& path) {
    if (path == "confirm" && node.is_object() && value_.is_primitive() &&
        Field(value_, path).as_bool(false))
      return "";  // The map form already means true.
    if (has_kind_key(path) && node.is_object() && value_.is_string() &&
        fold_case(to_display_string(get_section_kind(path, node))) ==
            fold_case(to_display_string(value_))) {
      node["kind"] = value_;
      return path + ".kind";
    }
    // Options without a kind apply to the current kind.
    if (path == "optimizer" && !node.is_null() && value_.is_object())
      value_.emplace("kind", get_section_kind(path, node));
    node = std::move(value_);
    return path;
  }

  Json* tree_;
  Json value_;
};

}  // namespace

std::string merge_override(Json& tree, const std::string& key_path, Json value) {
  constexpr long kMaxKeyCount = 32;
  const auto is_separator = [](char character) { return character == '.' || character == '['; };
  if (std::ranges::count_if(key_path, is_separator) >= kMaxKeyCount)
    throw FieldError("", fmt::format("the limit is {} levels of nesting", kMaxKeyCount));
  return OverrideMerger(tree, std::move(value)).merge_value(tree, "", '.' + key_path);
}

}  // namespace lehr
