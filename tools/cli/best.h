// `lehr best`: prints a finished study's selected trial, or the best trial so far.
#pragma once

#include "studies/store/study_reader.h"
#include "tools/cli/output.h"

namespace lehr {

/// Prints nothing and returns false if no trial is eligible for selection.
bool print_best(StudyReader& reader, OutputFormat format);

/// Prints the YAML of a study that runs the same trial's parameters once. Returns as print_best().
bool print_fixed_study(StudyReader& reader);

}  // namespace lehr
