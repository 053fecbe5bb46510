// Table formatting shared by the commands that print trial records.
#pragma once

#include "studies/store/records.h"
#include "tools/cli/output.h"

namespace lehr {

/// Returns a table with one row for each of `records` and one column for each of `keys`. The keys
/// `params`, `metrics` and `test` expand to one column for each member, which is named KEY.MEMBER
/// for `test` and on a name collision, and otherwise MEMBER. A colliding key is named trial.KEY.
ResultTable make_record_table(const Json& records, const StringList& keys);

/// Prints a record or an array of records as JSON, or their `csv_keys` as CSV. For the table
/// format, prints nothing and returns false.
bool print_machine_readable(const Json& result, const StringList& csv_keys, OutputFormat format);

/// Returns the keys of a trial record that CSV output includes.
StringList get_trial_columns();

/// Formats the values of the record's `repeats`, with their mean and confidence interval.
std::string format_repeats(const Json& record);

/// Prints an aligned table of each trial's objectives, limited metrics and parameters.
void print_trial_table(const std::vector<Trial>& trials, const StudyRecord& study);

}  // namespace lehr
