// Prints values and tables as aligned text, JSON or CSV.
#pragma once

#include <cstdio>
#include <map>
#include <string>

#include "base/text.h"
#include "studies/store/database.h"

namespace lehr {

enum class OutputFormat : std::uint8_t { table, json, csv };

/// Formats floating-point numbers with six significant digits, and null as an empty string.
std::string format_value(const Json& value);
/// Formats an object as "learning_rate=0.003 kernels=[3,5]".
std::string format_key_values(const Json& object);

/// Opens each closed standard descriptor so that writing to it fails, and makes a write beyond the
/// file size limit fail instead of killing the process. Call it before opening any file.
void enable_write_errors();
/// Throws std::system_error if stdout cannot be written, as does every function that prints to it.
void flush_stdout();

/// Writes `text` and a newline, replacing terminal control characters.
void print_line(const std::string& text, std::FILE* stream = stdout);
/// Writes "warning: MESSAGE" to stderr.
void print_warning(const std::string& message);
/// Prints an indented line with `label` in a fixed-width column, unless `text` is empty.
void print_entry(std::string_view label, const std::string& text);
void print_json(const Json& value);

/// Prints aligned columns, a JSON array of objects, or CSV.
void print_table(const ResultTable& table, OutputFormat format);

/// The streaming equivalent of print_table(): prints each row immediately, without storing it.
class RowPrinter {
 public:
  /// `column_widths` is needed for the columns whose cells can be wider than their names.
  RowPrinter(OutputFormat format, std::map<std::string, std::size_t> column_widths)
      : format_(format), column_widths_(std::move(column_widths)) {}

  OutputFormat get_format() const { return format_; }
  /// `row` is an object with the same keys in every call.
  void print_row(const Json& row);
  /// Must be called after the last row, to close a JSON array.
  void finish_table() const;

 private:
  OutputFormat format_;
  std::map<std::string, std::size_t> column_widths_;
  bool is_first_row_ = true;
};

}  // namespace lehr
