// `lehr show`: prints one trial with its repeats, learning curve, ancestry and log tail.
#pragma once

#include "studies/store/study_reader.h"
#include "tools/cli/output.h"

namespace lehr {

/// Throws InputError if the trial does not exist.
void print_trial(StudyReader& reader, int trial_number, OutputFormat format);

}  // namespace lehr
