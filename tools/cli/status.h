// `lehr status`: prints a study's state, trial counts, running time and best value.
#pragma once

#include "studies/store/study_reader.h"
#include "tools/cli/output.h"

namespace lehr {

void print_status(StudyReader& reader, OutputFormat format);

/// Prints a warning if the study's model file is missing or was replaced.
void warn_about_model_fault(StudyReader& reader);

}  // namespace lehr
