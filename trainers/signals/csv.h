// CSV parsing and cell formatting, compatible with spreadsheet applications.
#pragma once

#include <string_view>
#include <vector>

#include "base/json.h"
#include "base/text.h"

namespace lehr {

struct CsvRow {
  int line_number = 0;  ///< The one-based line on which the row starts.
  StringList cells;     ///< Without surrounding whitespace.
};

/// Parses RFC 4180 CSV with LF, CRLF or CR line endings. Omits rows whose cells are all empty.
std::vector<CsvRow> split_csv(std::string_view text, char separator);

/// Formats `value` as one CSV cell: empty for null, and quoted if necessary. A string that a
/// spreadsheet would evaluate as a formula is prefixed with an apostrophe.
std::string format_csv_cell(const Json& value);

}  // namespace lehr
