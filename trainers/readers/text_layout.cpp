#include "trainers/readers/text_layout.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "base/error.h"
#include "trainers/readers/header_parsing.h"

namespace lehr {
namespace {

using Lines = std::span<const std::string>;

// With fewer rows, a signal could be monotonic by chance and be mistaken for a time column.
constexpr std::size_t kMinMonotonicRows = 16;

Cells split_cells(std::string_view line, const Dialect& dialect) {
  Cells cells;
  dialect.split_line(line, cells);
  return cells;
}

/// Whether the cell is a time of day, or a number with a decimal point or a decimal comma.
bool is_value(std::string_view cell) {
  return Dialect{.decimal_separator = ','}.parse_cell(cell) || Dialect().parse_cell(cell) ||
         parse_time_of_day(cell);
}

/// Returns the separator that maximizes the fraction of the line's cells that parse as values.
char find_separator(std::string_view line) {
  char best_separator = Dialect::kNoSeparator;
  double max_fraction = 0;
  for (const char separator : {';', '\t', '|', ',', ' ', Dialect::kNoSeparator}) {
    const Cells cells = split_cells(line, {separator});
    if (cells.empty() || (separator != Dialect::kNoSeparator &&
                          trim(line).find(separator) == std::string_view::npos))
      continue;
    const double value_fraction = static_cast<double>(std::ranges::count_if(cells, is_value)) /
                                  static_cast<double>(cells.size());
    if (value_fraction > max_fraction) best_separator = separator;
    max_fraction = std::max(max_fraction, value_fraction);
  }
  return best_separator;
}

/// Returns a data line from the last quarter of `lines`, past any comments and before any footer.
std::string_view find_reference_line(Lines lines) {
  std::vector<std::string_view> candidates;
  for (const std::string& line : lines) {
    if (line.find_first_of("0123456789") != std::string::npos) candidates.emplace_back(line);
  }
  const auto has_values = [](std::string_view line) {
    return std::ranges::any_of(split_cells(line, {find_separator(line)}), is_value);
  };
  const auto found = std::find_if(candidates.begin() + std::ssize(candidates) * 3 / 4,
                                  candidates.end(), has_values);
  if (found == candidates.end()) throw InputError("contains no numeric rows");
  return *found;
}

/// Whether the row is pandas' default header: 0,1,2, optionally after an empty index cell.
bool is_default_header(const Cells& cells) {
  const std::size_t skipped_count = cells[0].empty() ? 1 : 0;
  for (std::size_t i = skipped_count; i < cells.size(); ++i) {
    if (cells[i] != std::to_string(i - skipped_count)) return false;
  }
  return cells.size() > 1;
}

class LayoutDetector {
 public:
  explicit LayoutDetector(Lines lines)
      : lines_(lines), reference_line_(find_reference_line(lines)) {
    find_data_rows(find_separator(reference_line_));
    if (layout_.dialect.separator == ',') resolve_comma_ambiguity();
    const auto has_comma = [](std::string_view cell) {
      return cell.find(',') != std::string_view::npos &&
             Dialect{.decimal_separator = ','}.parse_cell(cell);
    };
    for (const Cells& row : rows_) {
      layout_.dialect.decimal_separator =
          std::ranges::any_of(row, has_comma) ? ',' : layout_.dialect.decimal_separator;
    }
    for (const std::string& comment : lines_.first(header_line_)) {
      if (const auto rate = parse_rate_comment(comment)) layout_.metadata.sample_rate = rate;
      if (const auto rpm = parse_rpm_comment(comment)) layout_.metadata.rpm = rpm;
    }
    for (std::size_t column = 0; column < layout_.column_names.size(); ++column)
      classify_column(column);
    // Select a single column even if it is constant, so that the error reports a constant signal.
    if (layout_.metadata.signal_channels.empty() && layout_.column_names.size() == 1)
      layout_.metadata.signal_channels = {"1"};
  }

  const TextLayout& get_layout() const { return layout_; }

 private:
  /// The data starts at the first two consecutive rows that have values in the same columns as the
  /// reference line.
  void find_data_rows(char separator) {
    layout_.dialect = {separator};
    const Cells reference_cells = split_cells(reference_line_, layout_.dialect);
    const auto is_data_row = [&](const Cells& cells) {
      for (std::size_t i = 0; i < std::min(cells.size(), reference_cells.size()); ++i) {
        if (is_value(reference_cells[i]) && !is_value(cells[i]) && !cells[i].empty()) return false;
      }
      return std::ranges::any_of(cells, is_value) &&
             (cells.size() >= reference_cells.size() || separator == ',');
    };
    std::vector<std::size_t> line_indices;
    rows_.clear();
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      if (Cells cells = split_cells(lines_[i], layout_.dialect); !cells.empty()) {
        rows_.push_back(std::move(cells));
        line_indices.push_back(i);
      }
    }
    std::size_t first_row = 0;
    while (first_row + 1 < rows_.size() &&
           (!is_data_row(rows_[first_row]) || !is_data_row(rows_[first_row + 1])))
      ++first_row;
    // Include malformed data rows, so that the reader reports them instead of skipping them.
    const auto is_malformed_row = [&](const Cells& cells) {
      return cells.size() == reference_cells.size() &&
             (is_value(cells[0]) || is_missing_value(cells[0]));
    };
    while (first_row > 0 && is_malformed_row(rows_[first_row - 1])) --first_row;
    if (first_row + 1 < rows_.size() && is_default_header(rows_[first_row])) ++first_row;
    layout_.first_data_line = line_indices[first_row];
    header_line_ = line_indices[parse_header(first_row, reference_cells.size())];
    rows_.erase(rows_.begin(), rows_.begin() + static_cast<std::ptrdiff_t>(first_row));
    std::erase_if(rows_, std::not_fn(is_data_row));
    for (const Cells& row : rows_)
      layout_.column_names.resize(std::max(layout_.column_names.size(), row.size()));
  }

  /// Parses the header above `first_row`: a row of names, optionally followed by a row of units.
  /// Returns the index of the header's first row, or `first_row` if there is no header.
  std::size_t parse_header(std::size_t first_row, std::size_t column_count) {
    const auto is_header = [&](std::size_t i) {
      return rows_[i].size() >= column_count && std::ranges::none_of(rows_[i], is_value) &&
             !parse_rate_comment(rows_[i][0]) && !parse_rpm_comment(rows_[i][0]);
    };
    const auto is_unit = [](std::string_view cell) {
      return cell.size() <= 3 || cell.starts_with('(') || cell.starts_with('[') ||
             cell.find('/') != std::string_view::npos;
    };
    layout_.column_names.clear();
    if (first_row == 0 || !is_header(first_row - 1)) return first_row;
    const bool has_units = column_count > 1 && first_row > 1 && is_header(first_row - 2) &&
                           std::ranges::all_of(rows_[first_row - 1], is_unit);
    const Cells& names = rows_[first_row - (has_units ? 2 : 1)];
    layout_.column_names.assign(names.begin(), names.end());
    for (std::size_t i = 0; has_units && i < std::min(names.size(), rows_[first_row - 1].size());
         ++i) {
      if (!rows_[first_row - 1][i].empty())
        layout_.column_names[i] += " (" + std::string(rows_[first_row - 1][i]) + ")";
    }
    return first_row - (has_units ? 2 : 1);
  }

  /// Decides whether "3,14" is one number with a decimal comma or two columns.
  void resolve_comma_ambiguity() {
    const auto is_single_number = [](const Cells& row) {
      return row.size() <= 2 && row[0].find('.') == std::string_view::npos &&
             Dialect{.decimal_separator = ','}.parse_cell(join({row.begin(), row.end()}, ","));
    };
    if (!std::ranges::all_of(rows_, is_single_number) ||
        (layout_.column_names.size() == 2 && !layout_.column_names[1].empty()))
      return;
    const auto has_decimal_comma = [](const Cells& row) {
      return row[0] == "-0" || (row.size() == 2 && row[1].size() > 1 && row[1][0] == '0');
    };
    if (std::ranges::any_of(rows_, has_decimal_comma) || layout_.column_names.size() == 1) {
      find_data_rows(Dialect::kNoSeparator);
    } else {
      layout_.is_comma_ambiguous = true;
    }
  }

  /// Classifies a column as rpm, time or signal, and records it in the layout.
  void classify_column(std::size_t column) {
    const std::string& name = layout_.column_names[column];
    TimeColumn time_column{
        column, !rows_.empty() && column < rows_[0].size() && parse_time_of_day(rows_[0][column])};
    std::vector<double> values;
    for (const Cells& row : rows_) {
      if (const auto value = column < row.size()
                                 ? time_column.parse_time(row[column], layout_.dialect)
                                 : std::nullopt)
        values.push_back(*value);
    }
    std::vector<double> steps;
    for (std::size_t i = 1; i < values.size(); ++i)
      steps.push_back(time_column.compute_elapsed(values[i - 1], values[i]));
    const auto increase_count = std::ranges::count_if(steps, [](double step) { return step > 0; });
    const auto decrease_count = std::ranges::count_if(steps, [](double step) { return step < 0; });

    if (is_rpm_column(name) && !values.empty()) {
      layout_.metadata.rpm =
          std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
    } else if (time_column.is_time_of_day || is_time_column(name) ||
               (decrease_count == 0 && rows_.size() >= kMinMonotonicRows)) {
      const bool is_time_like = time_column.is_time_of_day || is_time_column(name) ||
                                (column == 0 && 4 * increase_count >= std::ssize(steps));
      // A column of timestamps takes precedence over a row counter.
      if (is_time_like && increase_count > 2 &&
          (!layout_.time_column || layout_.time_column->step == 1))
        set_time_column(time_column, steps, name);
    } else if (2 * values.size() > rows_.size()) {
      const bool is_name_selectable = !name.empty() && !parse_number(name) &&
                                      name.find('+') == std::string::npos &&
                                      std::ranges::count(layout_.column_names, name) == 1;
      layout_.metadata.signal_channels.push_back(is_name_selectable ? name
                                                                    : std::to_string(column + 1));
    }
  }

  /// Stores the time column and, where possible, derives the sample rate from its step.
  void set_time_column(TimeColumn time_column, std::vector<double> steps, const std::string& name) {
    // Average the steps without outliers, which tolerates rounded timestamps and gaps.
    std::erase_if(steps, [](double step) { return step < 0 || std::isnan(step); });
    std::ranges::sort(steps);
    const double typical_step =
        std::max(steps[steps.size() / 2], *std::ranges::upper_bound(steps, 0));
    steps.erase(std::ranges::upper_bound(steps, 2.5 * typical_step), steps.end());
    time_column.step = std::reduce(steps.begin(), steps.end()) / static_cast<double>(steps.size());
    layout_.time_column = time_column;

    const std::optional<double> ticks_per_second =
        time_column.is_time_of_day ? 1 : get_ticks_per_second(name);
    if (!ticks_per_second && (steps.front() == 1 || layout_.metadata.sample_rate)) return;
    double rate = ticks_per_second.value_or(1) / time_column.step;
    while (!ticks_per_second && rate < 200 && rate > 0) rate *= 1000;
    layout_.metadata.is_time_unit_known = ticks_per_second.has_value();
    if (!layout_.metadata.sample_rate ||
        std::abs(rate / *layout_.metadata.sample_rate - 1) > 0.01) {
      layout_.metadata.sample_rate =
          round_within_tolerance(rate, 1.5 / static_cast<double>(steps.size()));
    }
  }

  /// Rounds `value` to the fewest significant digits that change it by a relative error of at most
  /// `min(tolerance, 0.001)`.
  static double round_within_tolerance(double value, double tolerance) {
    for (int digits = 1; digits < 6; ++digits) {
      const double unit = std::pow(10, std::floor(std::log10(value)) + 1 - digits);
      const double rounded = std::round(value / unit) * unit;
      if (std::abs(rounded - value) <= std::min(tolerance, 1e-3) * value) return rounded;
    }
    return value;
  }

  Lines lines_;
  std::string_view reference_line_;
  TextLayout layout_;
  std::size_t header_line_ = 0;
  std::vector<Cells> rows_;
};

}  // namespace

TextLayout detect_layout(Lines lines) { return LayoutDetector(lines).get_layout(); }

}  // namespace lehr
