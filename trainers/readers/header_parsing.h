// Parses the cells, column names and header comments of user-supplied tables and recordings.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lehr {

/// Parses a number with a decimal point or a decimal comma.
std::optional<double> parse_cell_number(std::string cell);
/// Whether the cell's point or comma could be a thousands separator, as in "12,000".
bool has_ambiguous_separator(const std::string& cell);

/// Compares two cells numerically if both are numbers, otherwise case-insensitively.
bool are_equivalent_cells(const std::string& a, const std::string& b);

/// Lowercases a column or variable name and strips its unit: "Time (ms)" becomes "time".
std::string normalize_column_name(std::string_view name);

/// Whether a column or variable name denotes time, a sample rate or a shaft speed, respectively.
bool is_time_column(std::string_view name);
bool is_rate_column(std::string_view name);
bool is_rpm_column(std::string_view name);

/// Returns the ticks per second of the time unit in a column name: 1000 for "Time (ms)".
std::optional<double> get_ticks_per_second(std::string_view name);

/// Extracts a sample rate in Hz from a line such as "Sample rate: 25.6 kHz" or "fs;12000".
std::optional<double> parse_rate_comment(std::string_view line);
/// Extracts a shaft speed from a line or a file name such as "Speed (rpm): 1797" or
/// "inner_1500rpm".
std::optional<double> parse_rpm_comment(std::string_view line);

}  // namespace lehr
