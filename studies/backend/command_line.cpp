#include "studies/backend/command_line.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/regex.hpp>
#include <charconv>

#include "studies/config/placeholders.h"

namespace lehr {
namespace {

/// An argument that consists of one placeholder, or of `--option=` and one.
struct ValueArgument {
  std::string name;
  std::string option;        ///< The attached or preceding option; may be empty.
  bool is_attached = false;  ///< The argument is `--option={name}`.
  bool is_spread = false;    ///< The placeholder is `{name...}`.
};

std::optional<ValueArgument> parse_value_argument(const StringList& arguments, std::size_t index) {
  static const boost::regex value_argument(R"((?:(-[-\w.]+)=)?\{([^{}]+?)(\.\.\.)?\})");
  static const boost::regex option(R"(--?[A-Za-z][-\w.]*)");
  boost::smatch match;
  if (!arguments[index].ends_with('}') ||
      !boost::regex_match(arguments[index], match, value_argument))
    return std::nullopt;
  ValueArgument argument{match.str(2), match.str(1), match[1].matched, match[3].matched};
  if (!argument.is_attached && index > 0 && boost::regex_match(arguments[index - 1], option))
    argument.option = arguments[index - 1];
  return argument;
}

/// Returns the shortest decimal text of a negative float, and any other value unchanged.
Json remove_negative_exponent(const Json& value) {
  if (!value.is_number_float() || value.get<double>() >= 0) return value;
  std::array<char, 400> buffer{};  // The longest double has 327 characters.
  const std::string text(buffer.data(), std::to_chars(buffer.begin(), buffer.end(),
                                                      value.get<double>(), std::chars_format::fixed)
                                            .ptr);
  return text.find('.') == std::string::npos ? text + ".0" : text;
}

/// Whether the value belongs to the option before it. That could also be a flag, followed by a
/// parameter that selects another flag.
bool is_option_value(const ValueArgument& argument, const ArgumentSyntax& syntax) {
  if (const auto declared = syntax.options.find(argument.option); declared != syntax.options.end())
    return declared->second.takes_value;
  const auto normalize_name = [](std::string name) {
    std::ranges::replace(name, '-', '_');
    return name;
  };
  return syntax.is_python &&
         normalize_name(argument.option) == normalize_name("--" + argument.name);
}

bool looks_like_option(const Json& value) {
  const Json& first = value.is_array() && !value.empty() ? value.front() : value;
  return !value.is_number() && to_display_string(first).starts_with('-');
}

std::string quote_hydra_string(const std::string& text) {
  // Backslashes are literal unless they precede an interpolation, a quote or the end.
  static const boost::regex interpolation(R"((\\*)\$\{)");
  static const boost::regex quote(R"((\\*)')");
  static const boost::regex final_backslashes(R"((\\+)\z)");
  std::string escaped = boost::regex_replace(text, interpolation, R"($1$1\\$${)");
  escaped = boost::regex_replace(escaped, quote, R"($1$1\\')");
  return "'" + boost::regex_replace(escaped, final_backslashes, "$1$1") + "'";
}

std::string format_hydra_value(const Json& value) {
  static const boost::regex plain_word(R"((?!(?i:true|false|null|inf|nan)\z)[A-Za-z_/][-\w./]*)");
  if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    return boost::regex_match(text, plain_word) ? text : quote_hydra_string(text);
  }
  if (!value.is_structured()) return dump_json(value);
  StringList items;
  for (const auto& [key, item] : value.items())
    items.push_back((value.is_object() ? key + ":" : "") + format_hydra_value(item));
  return value.is_object() ? "{" + join(items, ",") + "}" : "[" + join(items, ",") + "]";
}

/// Returns the expansion of `key={name}` or `key=text{name}text`. Returns std::nullopt for other
/// arguments, including those with their own brackets or quotes, and for an inactive parameter.
std::optional<std::string> expand_hydra_override(const std::string& argument, const Json& values,
                                                 const Json& params) {
  static const boost::regex override_argument(
      R"(((?:\+{1,2}|~)?[\w$][-\w./@$]*=)(\{([\w.-]+)\}|(?:[-\w./]|\{[\w.-]+\})++))");
  static const boost::regex plain_text(R"([-+\w./]*)");
  boost::smatch match;
  if (!boost::regex_match(argument, match, override_argument)) return std::nullopt;
  if (const auto value = values.find(match.str(3)); value != values.end()) {
    if (value->is_null() && !params.contains(match.str(3))) return std::nullopt;
    return match.str(1) + format_hydra_value(*value);
  }
  const StringList expansion = expand_placeholders({match.str(2)}, values);
  if (expansion.empty() || expansion[0] == match.str(2) ||
      boost::regex_match(expansion[0], plain_text))
    return std::nullopt;
  return match.str(1) + quote_hydra_string(expansion[0]);
}

Json adapt_value(Json value, const ValueArgument& argument, const ArgumentSyntax& syntax) {
  const auto declared = syntax.options.find(argument.option);
  const bool has_bool_type = declared != syntax.options.end() && declared->second.has_bool_type;
  const auto adapt_item = [&](const Json& item) {
    if (has_bool_type && item == false) return Json("");
    return argument.is_attached ? item : remove_negative_exponent(item);
  };
  if (!value.is_array()) return adapt_item(value);
  for (Json& item : value) item = adapt_item(item);
  return value;
}

bool has_choice(const Space& space, const Parameter& parameter, const Json& value) {
  const std::vector<Json>& choices = space.get_axes()[parameter.axis].domain.values;
  return std::ranges::find(choices, value) != choices.end();
}

/// Whether the parameter activates others, through which it then affects the program.
bool is_condition(const Space& space, const Parameter& parameter) {
  return !parameter.is_list && std::ranges::any_of(space.get_axes(), [&](const Axis& axis) {
    return std::ranges::count(axis.conditions, parameter.axis, &Condition::axis) > 0;
  });
}

/// Returns why some value of `parameter` does not reach the program, or "" if all do.
std::string find_passing_problem(const Study& study, const Parameter& parameter) {
  const ProgramConfig& program = study.program;
  const std::string& name = parameter.name;
  if (!program.uses_placeholder(name)) {
    if (is_condition(study.space, parameter)) return "";
    return fmt::format(
        R"(has no placeholder; add "{{{}}}" to `command` or `env`, unless the program reads )"
        "LEHR_PARAMS",
        name);
  }
  for (std::size_t i = 0; i < program.arguments.size(); ++i) {
    if (program.arguments[i].starts_with('{' + name + '?') &&
        !has_choice(study.space, parameter, true))
      return fmt::format("is never true, so {} is always omitted", program.arguments[i]);
    const std::optional<ValueArgument> argument = parse_value_argument(program.arguments, i);
    if (!argument || argument->name != name) continue;
    const auto declared = program.argument_syntax.options.find(argument->option);
    if (declared != program.argument_syntax.options.end() && declared->second.has_default &&
        has_choice(study.space, parameter, nullptr)) {
      return fmt::format("can be null, which omits {} and so selects its default instead of None",
                         argument->option);
    }
  }
  return "";
}

}  // namespace

StringList make_command_line(const ProgramConfig& program, Json values, const Json& params) {
  const ArgumentSyntax& syntax = program.argument_syntax;
  StringList templates;
  for (std::size_t i = 0; i < program.arguments.size(); ++i) {
    // An adapted value gets its own placeholder, because expanded text must not be expanded again.
    const std::string key = fmt::format("#{}", i);
    const std::optional<std::string> hydra_override =
        syntax.uses_hydra ? expand_hydra_override(program.arguments[i], values, params)
                          : std::nullopt;
    const std::optional<ValueArgument> argument = parse_value_argument(program.arguments, i);
    if (hydra_override) {
      values[key] = *hydra_override;
      templates.push_back('{' + key + '}');
    } else if (argument && values.contains(argument->name)) {
      const Json value = values[argument->name];
      values[key] = adapt_value(value, *argument, syntax);
      const bool should_attach = !argument->is_attached && !argument->is_spread &&
                                 looks_like_option(value) && is_option_value(*argument, syntax);
      if (should_attach) templates.pop_back();
      templates.push_back(fmt::format(
          "{}{{{}{}}}", should_attach || argument->is_attached ? argument->option + '=' : "", key,
          argument->is_spread ? "..." : ""));
    } else {
      templates.push_back(program.arguments[i]);
    }
  }
  return expand_placeholders(templates, values);
}

StringList find_parameter_warnings(const Study& study) {
  const ProgramConfig& program = study.program;
  StringList warnings;
  if (program.kind != ProgramConfig::Kind::command || program.uses_placeholder("config") ||
      program.argument_syntax.reads_params_variable)
    return warnings;
  for (const Parameter& parameter : study.space.get_parameters()) {
    if (const std::string problem = find_passing_problem(study, parameter); !problem.empty())
      warnings.push_back(fmt::format("warning: parameter '{}' {}", parameter.name, problem));
  }
  return warnings;
}

}  // namespace lehr
