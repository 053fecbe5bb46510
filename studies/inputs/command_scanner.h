// Finds the paths in a program's arguments and environment, and in the shell code that it runs.
#pragma once

#include "studies/inputs/input_collector.h"

namespace lehr {

/// Adds every path that `study.program` names to `collector`. A placeholder of a `choice` or
/// `ordinal` parameter stands for each of its values.
void scan_program(const Study& study, InputCollector& collector);

}  // namespace lehr
