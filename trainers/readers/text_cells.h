// Splits a line of a delimited text recording into cells, and parses their values.
#pragma once

#include <fast_float/fast_float.h>

#include <optional>
#include <string_view>
#include <vector>

namespace lehr {

using Cells = std::vector<std::string_view>;

/// The column separator and decimal separator of a text file.
struct Dialect {
  /// The `separator` of a file with a single column.
  static constexpr char kNoSeparator = '\n';

  char separator = kNoSeparator;  ///< A space matches any sequence of spaces.
  char decimal_separator = '.';

  /// Overwrites `cells` with views into `line`. Strips whitespace and quotes around each cell, and
  /// drops trailing empty cells.
  void split_line(std::string_view line, Cells& cells) const;

  /// Returns the cell's value, or `std::nullopt` unless the whole cell is a number.
  std::optional<double> parse_cell(std::string_view cell) const {
    constexpr auto kFormat =
        fast_float::chars_format::general | fast_float::chars_format::allow_leading_plus;
    double value = 0;
    const auto [end, error] = fast_float::from_chars_advanced(
        cell.begin(), cell.end(), value, fast_float::parse_options(kFormat, decimal_separator));
    return end == cell.end() && error != std::errc::invalid_argument ? std::optional(value)
                                                                     : std::nullopt;
  }
};

/// Whether the cell is a missing-value marker such as "n/a", or a spreadsheet error such as
/// "#DIV/0!".
bool is_missing_value(std::string_view cell);

/// Returns the seconds since midnight of a timestamp such as "2026-03-01 14:05:09.125". The date is
/// ignored and may have any format.
std::optional<double> parse_time_of_day(std::string_view cell);

}  // namespace lehr
