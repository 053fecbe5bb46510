#include "tools/cli/trials.h"

#include "studies/analysis/json_records.h"
#include "tools/cli/trial_tables.h"

namespace lehr {
namespace {

Json get_cell(const Json& record, const ResultColumn& column) {
  return (column.group == "trial" ? record : record[column.group]).value(column.name, Json());
}

/// Returns the columns that `names` denote, and adds their headers to `table`.
std::vector<ResultColumn> select_columns(StudyReader& reader, const StringList& names,
                                         ResultTable& table) {
  if (names.empty()) return {};
  const ResultColumns all_columns = reader.read_result_columns();
  std::vector<ResultColumn> columns;
  for (const std::string& untrimmed_name : names) {
    const std::string name(trim(untrimmed_name));
    const ResultColumn& column = columns.emplace_back(all_columns.get_column(name, "--columns"));
    const bool is_qualified = fold_case(name) != fold_case(column.name);
    table.columns.push_back(is_qualified ? column.get_qualified_name() : column.name);
  }
  return columns;
}

}  // namespace

void print_trials(StudyReader& reader, const TrialQuery& query, const StringList& columns,
                  OutputFormat format) {
  ResultTable table;
  const std::vector<ResultColumn> selected_columns = select_columns(reader, columns, table);
  const std::vector<Trial> trials = reader.read_trials(query);
  if (format == OutputFormat::table && columns.empty()) {
    print_trial_table(trials, reader.read_study());
    return;
  }
  Json records = Json::array();
  for (const Trial& trial : trials) records.push_back(to_json(trial));
  if (columns.empty()) {
    print_machine_readable(records, get_trial_columns(), format);
    return;
  }
  for (const Json& record : records) {
    Json& row = table.rows.emplace_back(Json::array());
    for (const ResultColumn& column : selected_columns) row.push_back(get_cell(record, column));
  }
  print_table(table, format);
}

}  // namespace lehr
