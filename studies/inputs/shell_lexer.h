// Splits POSIX shell text into simple commands, without executing any of it.
#pragma once

#include <string_view>
#include <vector>

#include "base/text.h"

namespace lehr {

/// Quotes are removed from all words. A variable is written `${NAME}`, and a command substitution
/// `${}`.
struct ShellCommand {
  StringList words;
  StringList input_files;   ///< The operands of `<`.
  StringList output_files;  ///< The operands of `>` and `>>`.
};

/// Includes the commands within substitutions. Accepts any text, including invalid syntax.
std::vector<ShellCommand> split_shell_commands(std::string_view text);

}  // namespace lehr
