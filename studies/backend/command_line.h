// Builds the command line of a trial so that the program's argument parser reads each value
// unchanged, and finds the parameters that cannot reach the program.
#pragma once

#include "studies/config/study.h"

namespace lehr {

/// Like expand_placeholders() for `program.arguments`, but adapts the values to
/// `program.argument_syntax`. `params` distinguishes a null value from an inactive parameter.
///
/// - A negative number that is a whole argument has no exponent, which argparse would reject.
/// - Any other value that starts with `-` is attached to its option: `--option=-value`.
/// - False is the empty string for an argparse option with `type=bool`.
/// - The value of a Hydra override `key={name}` is written in Hydra's grammar.
StringList make_command_line(const ProgramConfig& program, Json values, const Json& params);

/// Returns a line for each parameter of a `command` study whose value cannot reach the program.
StringList find_parameter_warnings(const Study& study);

}  // namespace lehr
