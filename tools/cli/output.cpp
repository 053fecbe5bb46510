#include "tools/cli/output.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <system_error>
#include <utility>

#include "trainers/signals/csv.h"

namespace lehr {
namespace {

[[noreturn]] void throw_stdout_error() {
  throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

void write_text(const std::string& text, std::FILE* stream) {
  // A failure of stderr cannot be reported, and must not abort a study.
  if (std::fputs(text.c_str(), stream) == EOF && stream == stdout) throw_stdout_error();
}

void print_csv_table(const ResultTable& table) {
  const auto print_row = [](const Json& row) {
    StringList cells;
    for (const Json& cell : row) cells.push_back(format_csv_cell(cell));
    print_line(join(cells, ","));
  };
  print_row(table.columns);
  for (const Json& row : table.rows) print_row(row);
}

void print_aligned_table(const ResultTable& table) {
  std::vector<StringList> lines;
  std::vector<std::size_t> widths(table.columns.size());
  const auto add_row = [&](const Json& row) {
    StringList& cells = lines.emplace_back();
    for (std::size_t i = 0; i < widths.size(); ++i) {
      cells.push_back(sanitize_text(format_value(row[i])));
      widths[i] = std::max(widths[i], cells.back().size());
    }
  };
  add_row(table.columns);
  for (const Json& row : table.rows) add_row(row);
  for (const StringList& cells : lines) {
    std::string line;
    for (std::size_t i = 0; i < cells.size(); ++i)
      line += fmt::format("{:<{}}", cells[i], widths[i] + 2);
    print_line(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

/// A duplicate column name is made unique with trailing underscores.
Json to_json_objects(const ResultTable& table) {
  StringList keys;
  for (std::string key : table.columns) {
    while (contains(keys, key)) key += '_';
    keys.push_back(key);
  }
  Json objects = Json::array();
  for (const Json& row : table.rows) {
    Json& object = objects.emplace_back(Json::object());
    for (std::size_t i = 0; i < keys.size(); ++i) object[keys[i]] = row[i];
  }
  return objects;
}

}  // namespace

void enable_write_errors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // open() returns the lowest free descriptor, which a study's file would otherwise get.
    if (fcntl(descriptor, F_GETFD) < 0) std::ignore = open("/dev/null", O_RDONLY);
  }
  // Unlike SIG_IGN, a handler is not inherited by the trials.
  if (std::signal(SIGXFSZ, [](int /*signal_number*/) {}) == SIG_IGN)
    std::ignore = std::signal(SIGXFSZ, SIG_IGN);
}

void flush_stdout() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw_stdout_error();
  // A network file system reports a write error when any descriptor of the file is closed.
  const int duplicate = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  if (duplicate >= 0 && close(duplicate) != 0) throw_stdout_error();
}

std::string format_value(const Json& value) {
  if (value.is_null()) return "";
  if (value.is_number_float()) return fmt::format("{:.6g}", value.get<double>());
  if (!value.is_array()) return to_display_string(value);
  StringList items;
  for (const Json& item : value) items.push_back(format_value(item));
  return '[' + join(items, ",") + ']';
}

std::string format_key_values(const Json& object) {
  StringList pairs;
  for (const auto& [key, value] : object.items())
    pairs.push_back(key + '=' + (value.is_null() ? "null" : format_value(value)));
  return join(pairs, " ");
}

void print_line(const std::string& text, std::FILE* stream) {
  write_text(sanitize_text(text, true) + '\n', stream);
}

void print_warning(const std::string& message) {
  print_line("warning: " + sanitize_text(message), stderr);
}

void print_entry(std::string_view label, const std::string& text) {
  if (!text.empty()) print_line(sanitize_text(fmt::format("  {:<11} {}", label, text)));
}

void print_json(const Json& value) {
  write_text(value.dump(2, ' ', true, Json::error_handler_t::replace) + '\n', stdout);
}

void print_table(const ResultTable& table, OutputFormat format) {
  if (format == OutputFormat::table) print_aligned_table(table);
  if (format == OutputFormat::json) print_json(to_json_objects(table));
  if (format == OutputFormat::csv) print_csv_table(table);
}

void RowPrinter::print_row(const Json& row) {
  const bool is_first_row = std::exchange(is_first_row_, false);
  if (format_ == OutputFormat::json) {
    const std::string text = row.dump(-1, ' ', true, Json::error_handler_t::replace);
    write_text((is_first_row ? "[\n  " : ",\n  ") + text, stdout);
    return;
  }
  const bool is_csv = format_ == OutputFormat::csv;
  const auto print_cells = [&](bool is_header) {
    StringList cells;
    for (const auto& [key, value] : row.items()) {
      const Json cell = is_header ? Json(key) : value;
      cells.push_back(is_csv ? format_csv_cell(cell)
                             : fmt::format("{:<{}}", sanitize_text(format_value(cell)),
                                           std::max(column_widths_[key], key.size())));
    }
    print_line(is_csv ? join(cells, ",") : std::string(trim(join(cells, "  "))));
  };
  if (is_first_row) print_cells(true);
  print_cells(false);
}

void RowPrinter::finish_table() const {
  if (format_ == OutputFormat::json) print_line(is_first_row_ ? "[]" : "\n]");
}

}  // namespace lehr
