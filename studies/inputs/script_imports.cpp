#include "studies/inputs/script_imports.h"

#include <algorithm>
#include <boost/regex.hpp>

namespace lehr {
namespace {

/// Returns the first group of each match. Matches line by line, which bounds the backtracking.
StringList find_first_groups(const std::string& text, const boost::regex& pattern) {
  constexpr std::size_t kMaxLineBytes = 10'000;
  StringList groups;
  for (std::string& line : split(text, '\n')) {
    line.resize(std::min(line.size(), kMaxLineBytes));
    for (boost::sregex_iterator match(line.begin(), line.end(), pattern), end; match != end;
         ++match)
      groups.push_back(match->str(1));
  }
  return groups;
}

/// Returns the index after the string literal that starts at `start` with `quote`.
std::size_t find_literal_end(const std::string& source, std::size_t start,
                             const std::string& quote) {
  for (std::size_t i = start + quote.size(); i < source.size(); i += source[i] == '\\' ? 2 : 1) {
    if (source.compare(i, quote.size(), quote) == 0) return i + quote.size();
    if (quote.size() == 1 && source[i] == '\n') return i;
  }
  return source.size();
}

/// Returns one logical line of Python per line, without comments and triple-quoted strings.
std::string join_logical_lines(const std::string& source) {
  std::string text;
  int bracket_depth = 0;
  for (std::size_t i = 0; i < source.size();) {
    const char c = source[i];
    if (c == '#') {
      i = source.find('\n', i);
    } else if (c == '"' || c == '\'') {
      const bool is_triple = source.compare(i, 3, std::string(3, c)) == 0;
      const std::size_t end = find_literal_end(source, i, std::string(is_triple ? 3 : 1, c));
      if (!is_triple) text += source.substr(i, end - i);
      i = end;
    } else if (c == '\\') {
      text += ' ';
      i = source.find_first_not_of("\r\n", i + 1);
    } else {
      if (c == '(') ++bracket_depth;
      if (c == ')' && bracket_depth > 0) --bracket_depth;
      text += (c == '\n' && bracket_depth > 0) || c == '\r' ? ' ' : c;
      ++i;
    }
  }
  return text;
}

/// `statement` is `import NAMES` or `from PACKAGE import NAMES`.
void add_imported_modules(const std::string& statement, StringList& modules) {
  static const boost::regex package_pattern(R"(^from\s*([^\s]*?)\s*\bimport\b)");
  boost::smatch match;
  std::string prefix;
  std::string names = statement.substr(std::string_view("import").size());
  if (boost::regex_search(statement, match, package_pattern)) {
    modules.push_back(match.str(1));
    prefix = match.str(1) + (match.str(1).ends_with('.') ? "" : ".");
    names = match.suffix();
  }
  static const boost::regex name_pattern(R"((?:^|,)[\s(]*([^\s,()*]+))");
  for (const std::string& name : find_first_groups(names, name_pattern))
    modules.push_back(prefix + name);
}

}  // namespace

PythonImports parse_python_imports(const std::string& source) {
  static const boost::regex statement_pattern(
      R"((?:^|[;:])\s*((?:from\b\s*[^\s;]+?\s*)?\bimport\b[^;]+))");
  static const boost::regex call_pattern(
      R"(\b(?:import_module|__import__|run_module)\(\s*f?['"]([\w.]+))");
  static const boost::regex search_path_pattern(R"((\bsys\.path\b.*))");
  static const boost::regex hydra_pattern(
      R"(\bhydra\.main\(.*?\bconfig_path\s*=\s*['"]([^'"]+)['"])");

  const std::string text = join_logical_lines(std::string(strip_bom(source)));
  PythonImports imports{.config_directories = find_first_groups(text, hydra_pattern)};
  for (const std::string& statement : find_first_groups(text, statement_pattern))
    add_imported_modules(statement, imports.modules);
  for (const std::string& name : find_first_groups(text, call_pattern))
    imports.modules.push_back(name.ends_with('.') ? name + '*' : name);
  const StringList search_path_lines = find_first_groups(text, search_path_pattern);
  imports.modifies_search_path = !search_path_lines.empty();
  imports.search_path_literals = find_string_literals(join(search_path_lines, "\n"));
  return imports;
}

StringList parse_included_files(const std::string& source) {
  static const boost::regex pattern(
      R"(^(?!\s*(?:#|//|--)).*?\b(?:source|include|require|require_relative|dofile|import|from))"
      R"([\s(]*['"]([^'"]+)['"])");
  return find_first_groups(source, pattern);
}

StringList find_string_literals(const std::string& source) {
  static const boost::regex pattern(R"((?|"([^"]*)\"|'([^']*)'))");
  return find_first_groups(source, pattern);
}

}  // namespace lehr
