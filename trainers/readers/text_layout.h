// Detects the layout of a delimited text recording (dialect, header, time column and metadata) from
// its first lines.
#pragma once

#include <cmath>
#include <span>

#include "trainers/readers/signal_reader.h"
#include "trainers/readers/text_cells.h"

namespace lehr {

/// A column of timestamps or row numbers.
struct TimeColumn {
  std::size_t index = 0;
  bool is_time_of_day = false;
  double step = 0;  ///< The increment per row, in the column's unit.

  std::optional<double> parse_time(std::string_view cell, const Dialect& dialect) const {
    return is_time_of_day ? parse_time_of_day(cell) : dialect.parse_cell(cell);
  }
  /// Returns `later - earlier`. Times of day are compared modulo 12 hours, which handles the
  /// wraparound of both 12-hour and 24-hour clocks.
  double compute_elapsed(double earlier, double later) const {
    return is_time_of_day ? std::remainder(later - earlier, 12 * 3600) : later - earlier;
  }
};

struct TextLayout {
  Dialect dialect;
  std::size_t first_data_line = 0;  ///< Zero-based. The header and comments precede this line.
  StringList column_names;          ///< One per column; empty for an unnamed column.
  std::optional<TimeColumn> time_column;
  FileMetadata metadata;
  /// True if rows such as "3,14" were parsed as two columns but could be one with a decimal comma.
  bool is_comma_ambiguous = false;
};

/// Throws InputError if `lines` contain no numeric rows.
TextLayout detect_layout(std::span<const std::string> lines);

}  // namespace lehr
