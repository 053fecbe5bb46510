// `lehr trials`: prints the trials that match a query.
#pragma once

#include "studies/store/study_reader.h"
#include "tools/cli/output.h"

namespace lehr {

/// `columns` are column names of the `results` view. If it is empty, `format` determines them.
void print_trials(StudyReader& reader, const TrialQuery& query, const StringList& columns,
                  OutputFormat format);

}  // namespace lehr
