// ArgumentSyntax: how a command parses its arguments, as far as its source files show.
#pragma once

#include <map>
#include <string>

#include "base/files.h"
#include "base/text.h"

namespace lehr {

/// An option that a source file declares with argparse's `add_argument`.
struct DeclaredOption {
  bool takes_value = true;
  bool has_bool_type = false;  ///< `type=bool`, for which only the empty string is false.
  bool has_default = false;    ///< It has a default other than None.
};

struct ArgumentSyntax {
  bool is_python = false;
  bool uses_hydra = false;
  bool reads_params_variable = false;             ///< The program mentions LEHR_PARAMS.
  std::map<std::string, DeclaredOption> options;  ///< By option string, such as `--rate` or `-r`.
};

/// Inspects the `arguments` of a command and the source files among the keys of `input_files`,
/// which are resolved against `working_directory`. Unreadable files are skipped.
ArgumentSyntax detect_argument_syntax(const StringList& arguments, const Checksums& input_files,
                                      const fs::path& working_directory);

}  // namespace lehr
