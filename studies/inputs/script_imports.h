// Extracts the imports from a script's source text, without executing it.
#pragma once

#include <string>

#include "base/text.h"

namespace lehr {

struct PythonImports {
  /// Dotted names, with leading dots if relative. `from a import b` gives both `a` and `a.b`. A
  /// last component of `*` denotes a computed name, as in `import_module(f"models.{name}")`.
  StringList modules;
  bool modifies_search_path = false;
  StringList search_path_literals;  ///< The string literals of the lines that use `sys.path`.
  StringList config_directories;    ///< Hydra's `config_path`, relative to the script.
};

PythonImports parse_python_imports(const std::string& source);

/// Returns the literal operands of `source`, `include`, `require` and `import` in R, Julia,
/// JavaScript, Lua, Perl or Ruby. An operand may lack the file extension.
StringList parse_included_files(const std::string& source);

/// Returns the contents of the quoted strings that fit on one line.
StringList find_string_literals(const std::string& source);

}  // namespace lehr
