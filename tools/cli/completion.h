// `lehr completion`: generates shell scripts for tab completion of commands and options.
#pragma once

#include "base/text.h"

namespace lehr {

struct CommandCompletion {
  std::string command;    ///< Such as "data fetch"; empty for the top level.
  StringList candidates;  ///< Its subcommands and long options.
};

/// `shell` is bash, zsh or fish. In `commands`, a subcommand must precede its parent.
std::string make_completion_script(const std::string& shell,
                                   const std::vector<CommandCompletion>& commands);

}  // namespace lehr
