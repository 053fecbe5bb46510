#include "studies/config/argument_syntax.h"

#include <boost/regex.hpp>

#include "base/error.h"

namespace lehr {
namespace {

constexpr std::uintmax_t kMaxSourceFileBytes = 1 << 20;
constexpr std::size_t kMaxDeclarationBytes = 2000;

/// `text` follows an opening parenthesis. Returns it up to the matching one, without the contents
/// of string literals that contain a space, such as help texts.
std::string extract_call_arguments(std::string_view text) {
  static const boost::regex prose(R"("(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|#[^\n]*+)");
  const std::string code = boost::regex_replace(
      std::string(text.substr(0, kMaxDeclarationBytes)), prose, [](const boost::smatch& literal) {
        return literal.str().find_first_of(" ()") == std::string::npos ? literal.str() : "''";
      });
  std::size_t length = 0;
  for (int depth = 1; depth > 0 && length < code.size(); ++length) {
    if (code[length] == '(') ++depth;
    if (code[length] == ')') --depth;
  }
  return code.substr(0, length);
}

void add_declared_options(std::string_view source, ArgumentSyntax& syntax) {
  constexpr std::string_view kCall = "add_argument(";
  static const boost::regex option_string(R"(\G\s*['"](-[-\w.]+)['"]\s*,?)");
  static const boost::regex no_value(
      R"(\baction\s*=\s*(?:['"](?:store_|append_const|count)|[\w.]*BooleanOptional)|REMAINDER)");
  static const boost::regex bool_type(R"(\btype\s*=\s*bool\b)");
  static const boost::regex default_value(R"(\bdefault\s*=\s*+(?!None\b))");
  for (std::size_t start = 0; (start = source.find(kCall)) != std::string_view::npos;) {
    source.remove_prefix(start + kCall.size());
    const std::string call = extract_call_arguments(source);
    const DeclaredOption option{.takes_value = !boost::regex_search(call, no_value),
                                .has_bool_type = boost::regex_search(call, bool_type),
                                .has_default = boost::regex_search(call, default_value)};
    for (boost::sregex_iterator name(call.begin(), call.end(), option_string), end; name != end;
         ++name)
      syntax.options[name->str(1)] = option;
  }
}

void inspect_source(const std::string& source, ArgumentSyntax& syntax) {
  static const boost::regex hydra_entry_point(
      R"(^[ \t]*(?:@hydra|from hydra import|import hydra\b))");
  syntax.uses_hydra |= boost::regex_search(source, hydra_entry_point);
  syntax.reads_params_variable |= source.find("LEHR_PARAMS") != std::string::npos;
  add_declared_options(source, syntax);
}

}  // namespace

ArgumentSyntax detect_argument_syntax(const StringList& arguments, const Checksums& input_files,
                                      const fs::path& working_directory) {
  static const boost::regex hydra_argument(R"(\+{1,2}[\w./@]+=.*|hydra[./][\w./]+=.*)");
  static const boost::regex python_argument(R"((?:.*/)?python[\d.]*|.*\.py)");
  ArgumentSyntax syntax;
  for (const std::string& argument : arguments) {
    syntax.is_python |= boost::regex_match(argument, python_argument);
    syntax.uses_hydra |= boost::regex_match(argument, hydra_argument);
    inspect_source(argument, syntax);  // It may be an inline script.
  }
  for (const auto& [file, checksum] : input_files) {
    const std::string extension = fold_case(fs::path(file).extension().string());
    const bool is_source =
        contains({".py", ".sh", ".r", ".jl", ".js", ".lua", ".pl", ".rb", ".m"}, extension) ||
        (extension.empty() && (contains(arguments, file) || contains(arguments, "./" + file)));
    if (!is_source) continue;
    try {
      inspect_source(read_file(working_directory / file, kMaxSourceFileBytes), syntax);
    } catch (const InputError&) {
      continue;
    }
  }
  return syntax;
}

}  // namespace lehr
