#include "trainers/readers/text_cells.h"

#include <algorithm>

#include "base/text.h"

namespace lehr {
namespace {

constexpr std::string_view kDigits = "0123456789";

}  // namespace

void Dialect::split_line(std::string_view line, Cells& cells) const {
  const auto is_blank = [this](char c) {
    return c == ' ' || c == '\r' || (c == '\t' && separator != c);
  };
  cells.clear();
  while (true) {
    while (!line.empty() && is_blank(line.front())) line.remove_prefix(1);
    if (line.empty()) break;
    const std::size_t closing_quote =
        line.front() == '"' ? line.find('"', 1) : std::string_view::npos;
    const bool is_quoted = closing_quote != std::string_view::npos;
    const std::size_t end =
        std::min(line.find(separator, is_quoted ? closing_quote : 0), line.size());
    std::string_view cell = is_quoted ? line.substr(1, closing_quote - 1) : line.substr(0, end);
    while (!cell.empty() && is_blank(cell.back())) cell.remove_suffix(1);
    cells.push_back(cell);
    line.remove_prefix(std::min(end + 1, line.size()));
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
}

bool is_missing_value(std::string_view cell) {
  const bool is_spreadsheet_error = cell.starts_with('#') &&
                                    cell.find(' ') == std::string_view::npos &&
                                    (cell.ends_with('!') || cell.ends_with('?'));
  return is_spreadsheet_error || contains({"n/a", "#n/a", "#nv", "null"}, fold_case(cell));
}

std::optional<double> parse_time_of_day(std::string_view cell) {
  const std::size_t colon = cell.find(':');
  if (colon == std::string_view::npos || colon == 0 || cell.size() < colon + 6 ||
      cell[colon + 3] != ':')
    return std::nullopt;
  const std::size_t start = cell.find_last_not_of(kDigits, colon - 1) + 1;
  std::string_view seconds_text = cell.substr(colon + 4);
  seconds_text = seconds_text.substr(0, seconds_text.find_first_not_of("0123456789.,"));
  const Dialect dialect{.decimal_separator =
                            seconds_text.find(',') == std::string_view::npos ? '.' : ','};
  const auto hours = dialect.parse_cell(cell.substr(start, colon - start));
  const auto minutes = dialect.parse_cell(cell.substr(colon + 1, 2));
  const auto seconds = dialect.parse_cell(seconds_text);
  if (!hours || !minutes || !seconds) return std::nullopt;
  return *hours * 3600 + *minutes * 60 + *seconds;
}

}  // namespace lehr
