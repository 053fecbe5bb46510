#include "studies/config/placeholders.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/regex.hpp>
#include <optional>

namespace lehr {
namespace {

constexpr std::size_t kMaxPlaceholderLength = 200;

/// A scalar or a map is treated as a list of one item.
StringList format_items(const Json& value) {
  if (!value.is_array()) return {to_display_string(value)};
  StringList items;
  for (const Json& item : value) items.push_back(to_display_string(item));
  return items;
}

/// Expands each `{key}` within `argument`. Returns std::nullopt if a value is null.
std::optional<StringList> substitute_values(const std::string& argument, const Json& values) {
  std::string text;
  for (std::size_t i = 0; i < argument.size(); ++i) {
    const std::size_t end = argument[i] == '{' ? argument.find('}', i) : std::string::npos;
    const auto value =
        end == std::string::npos ? values.end() : values.find(argument.substr(i + 1, end - i - 1));
    if (value == values.end()) {
      text += argument[i];
      continue;
    }
    if (value->is_null()) return std::nullopt;
    text += join(format_items(*value), ",");
    i = end;
  }
  return StringList{text};
}

/// Returns std::nullopt if the argument contains the value of an inactive parameter.
std::optional<StringList> expand_argument(const std::string& argument, const Json& values) {
  if (!argument.starts_with('{') || !argument.ends_with('}'))
    return substitute_values(argument, values);
  const std::string body = argument.substr(1, argument.size() - 2);
  const std::size_t key_end = body.ends_with("...") ? body.size() - 3 : body.find('?');
  const auto value =
      key_end == std::string::npos ? values.end() : values.find(body.substr(0, key_end));
  if (value == values.end()) return substitute_values(argument, values);
  if (body[key_end] == '?')
    return *value == true ? StringList{body.substr(key_end + 1)} : StringList();
  return value->is_null() ? std::nullopt : std::optional(format_items(*value));
}

}  // namespace

std::string parse_argument(const Field& field) {
  if (field.get_json().is_object())
    field.throw_error(R"(a placeholder must be quoted, as in "{name}")");
  return field.as_string();
}

StringList parse_arguments(const Field& field) {
  if (!field.get_json().is_array() || field.get_json().empty()) {
    field.throw_error(
        "must be a list of the program and its arguments, such as [python, train.py]");
  }
  StringList arguments;
  for (const Field& argument : field.get_items()) arguments.push_back(parse_argument(argument));
  return arguments;
}

void check_placeholder(const Field& argument, StringList parameter_names) {
  // Group 1 is the name; group 2 is the `...` or `?text` suffix.
  static const boost::regex pattern(R"((?:[-\w.]+=)?\{([A-Za-z_][\w.]*?)(\.\.\.|\?[^{}]*)?\})");
  parameter_names.insert(parameter_names.end(),
                         {"seed", "trial", "trial_dir", "threads", "config"});
  const std::string text = argument.as_string();
  boost::smatch match;
  if (text.size() >= kMaxPlaceholderLength || !boost::regex_match(text, match, pattern)) return;
  const std::string name = match.str(1);
  // The value of an environment variable may be a secret, so no message quotes it.
  const bool is_environment = argument.get_path().starts_with("env");
  if (!contains(parameter_names, name)) {
    argument.throw_error(fmt::format("{} is not a parameter of the search space{}",
                                     is_environment ? "the placeholder" : "'" + name + "'",
                                     format_suggestion(name, parameter_names)));
  }
  if (match[2].matched && (!text.starts_with('{') || is_environment)) {
    argument.throw_error(fmt::format(
        "this form of the placeholder for {} must be a separate command argument", name));
  }
}

bool has_placeholder(const StringList& arguments, const std::string& name) {
  return std::ranges::any_of(arguments, [&](const std::string& argument) {
    return argument.find('{' + name + '}') != std::string::npos ||
           argument == '{' + name + "...}" || argument.starts_with('{' + name + '?');
  });
}

StringList expand_placeholders(const StringList& arguments, const Json& values) {
  StringList result;
  bool follows_option = false;
  for (const std::string& argument : arguments) {
    if (const auto expansion = expand_argument(argument, values)) {
      result.insert(result.end(), expansion->begin(), expansion->end());
    } else if (follows_option && argument.starts_with('{')) {
      result.pop_back();
    }
    follows_option = argument.starts_with('-') && argument.find_first_of("={") == std::string::npos;
  }
  return result;
}

}  // namespace lehr
