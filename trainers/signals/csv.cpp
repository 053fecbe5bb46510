// Boost.Tokenizer is not used because it drops the doubled quote in a label such as `0.007""`, and
// splits a quoted cell that spans lines.
#include "trainers/signals/csv.h"

#include <algorithm>
#include <utility>

namespace lehr {
namespace {

/// Removes the first cell from `text` and returns it. The terminator stays in `text`.
std::string consume_cell(std::string_view& text, std::string_view terminators) {
  std::string cell;
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.starts_with('"')) {
    const std::size_t closing_quote = text.find('"', 1);
    if (closing_quote == std::string_view::npos) break;
    cell += text.substr(1, closing_quote - 1);
    text.remove_prefix(closing_quote + 1);
    if (text.starts_with('"')) cell += '"';
  }
  const std::size_t end = std::min(text.find_first_of(terminators), text.size());
  cell += text.substr(0, end);
  text.remove_prefix(end);
  return std::string(trim(cell));
}

}  // namespace

std::vector<CsvRow> split_csv(std::string_view text, char separator) {
  const std::string terminators{separator, '\r', '\n'};
  std::vector<CsvRow> rows;
  int line_number = 1;
  CsvRow row{line_number};
  for (bool has_more = true; has_more;) {
    row.cells.push_back(consume_cell(text, terminators));
    line_number += static_cast<int>(std::ranges::count(row.cells.back(), '\n'));
    has_more = !text.empty();
    if (!text.starts_with(separator)) {
      if (!join(row.cells, "").empty()) rows.push_back(std::move(row));
      row = {++line_number};
    }
    if (has_more) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  }
  return rows;
}

std::string format_csv_cell(const Json& value) {
  if (value.is_null()) return "";
  std::string text = sanitize_text(to_display_string(value), true);
  if (value.is_string() && trim(text).find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of(",;\"\n\t") == std::string::npos) return text;
  return '"' + join(split(text, '"'), "\"\"") + '"';
}

}  // namespace lehr
