// Reads delimited text recordings with one row per sample: CSV, TSV and data logger variants.
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "trainers/readers/header_parsing.h"
#include "trainers/readers/text_layout.h"

namespace lehr {
namespace {

constexpr std::size_t kLayoutLineCount = 2000;
constexpr std::size_t kMaxLineLength = 1 << 16;

/// Buffered line reader for a file or a pipe. Accepts LF, CRLF and CR line endings.
class LineReader {
 public:
  explicit LineReader(const fs::path& path)
      : descriptor_(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0) throw InputError(std::string("cannot be read: ") + std::strerror(errno));
  }
  LineReader(const LineReader&) = delete;
  LineReader& operator=(const LineReader&) = delete;
  ~LineReader() { close(descriptor_); }

  /// Whether no complete line is buffered, so that read_line() may block.
  bool needs_refill() const { return unread_.find(line_ending_) == std::string_view::npos; }

  /// Returns the next line, valid until the next call, or `std::nullopt` at the end of the input.
  std::optional<std::string_view> read_line() {
    std::size_t end = 0;
    while ((end = unread_.find(line_ending_)) == std::string_view::npos) {
      if (!refill_buffer())
        return unread_.empty() ? std::nullopt : std::optional(std::exchange(unread_, {}));
    }
    return std::exchange(unread_, unread_.substr(end + 1)).substr(0, end);
  }

 private:
  bool refill_buffer() {
    if (unread_.size() > kMaxLineLength) {
      throw InputError(fmt::format(
          "has a line longer than {} characters; expected one row per sample", kMaxLineLength));
    }
    std::ranges::copy(unread_, buffer_.begin());
    const ssize_t count =
        read(descriptor_, &buffer_[unread_.size()], buffer_.size() - unread_.size());
    if (count < 0) throw InputError(std::string("cannot be read: ") + std::strerror(errno));
    unread_ = {buffer_.data(), unread_.size() + count};
    if (std::exchange(is_first_read_, false)) {
      if (unread_.find('\0') != std::string_view::npos)
        throw InputError("is not plain text; save it as UTF-8");
      unread_ = strip_bom(unread_);
      if (needs_refill() && std::ranges::count(unread_, '\r') > 1) line_ending_ = '\r';
    }
    return count > 0;
  }

  int descriptor_;
  std::vector<char> buffer_ = std::vector<char>(4 * kMaxLineLength);
  std::string_view unread_;
  char line_ending_ = '\n';
  bool is_first_read_ = true;
};

/// Returns the value of one unit in the number's last digit, which bounds its rounding error.
double compute_resolution(std::string_view cell, char decimal_separator) {
  const std::size_t exponent_index =
      cell.find(':') == std::string_view::npos ? cell.find_first_of("eE") : std::string_view::npos;
  const double exponent = exponent_index == std::string_view::npos
                              ? 0
                              : Dialect().parse_cell(cell.substr(exponent_index + 1)).value_or(0);
  const std::size_t point_index =
      cell.substr(0, exponent_index).find_last_of(std::string{decimal_separator, '.'});
  const std::size_t decimal_count =
      point_index == std::string_view::npos
          ? 0
          : std::min(cell.find_first_not_of("0123456789", point_index + 1), cell.size()) -
                point_index - 1;
  return std::pow(10, exponent - static_cast<double>(decimal_count));
}

class TextReader final : public SignalReader {
 public:
  explicit TextReader(const fs::path& path) : line_reader_(path) {
    for (std::optional<std::string_view> line;
         initial_lines_.size() < kLayoutLineCount && (line = line_reader_.read_line());)
      initial_lines_.emplace_back(*line);
    layout_ = detect_layout(initial_lines_);
    line_number_ = layout_.first_data_line;
  }

  const FileMetadata& get_metadata() const override { return layout_.metadata; }

  std::string describe_contents() const override {
    StringList columns;
    for (const std::string& name : layout_.column_names) {
      const std::string number = std::to_string(columns.size() + 1);
      columns.push_back(name.empty() ? number : fmt::format("{} '{}'", number, name));
    }
    if (layout_.is_comma_ambiguous) {
      return "either two integer columns or one column with decimal commas (add a header row to "
             "disambiguate)";
    }
    return fmt::format(
        "the columns {:.400} (signal columns: {:.200})", join(columns),
        get_metadata().signal_channels.empty() ? "none" : join(get_metadata().signal_channels));
  }

  void select_channels(const StringList& channels) override {
    for (const std::string& channel : channels) {
      const auto number = parse_column_index(channel, layout_.column_names.size(), *this);
      column_indices_.push_back(number ? *number : find_named_column(channel));
    }
  }

  bool read_block(Signal& block) override {
    for (std::vector<float>& samples : block) samples.clear();
    while (block[0].size() < kSamplesPerBlock) {
      const bool is_initial_line = line_number_ < initial_lines_.size();
      if (!is_initial_line && !block[0].empty() && line_reader_.needs_refill()) break;
      const std::optional<std::string_view> line =
          is_initial_line ? initial_lines_[line_number_] : line_reader_.read_line();
      if (!line) break;
      ++line_number_;
      parse_row(*line, block);
    }
    return !block[0].empty();
  }

 private:
  std::size_t find_named_column(const std::string& channel) const {
    const StringList& header = layout_.column_names;
    for (const bool is_exact : {true, false}) {
      const auto matches = [&](const std::string& name) {
        return is_exact ? name == channel
                        : normalize_column_name(name) == normalize_column_name(channel);
      };
      if (std::ranges::count_if(header, matches) == 1)
        return std::ranges::find_if(header, matches) - header.begin();
    }
    throw InputError(
        fmt::format("has no unique column '{}'; it contains {}", channel, describe_contents()));
  }

  void parse_row(std::string_view line, Signal& block) {
    layout_.dialect.split_line(line, cells_);
    if (cells_.empty() || (cells_[0].starts_with('#') && !is_missing_value(cells_[0]))) return;
    const bool has_extra_cells = cells_.size() > layout_.column_names.size();
    cells_.resize(layout_.column_names.size());
    for (std::size_t i = 0; i < column_indices_.size(); ++i) {
      const std::optional<double> value = layout_.dialect.parse_cell(cells_[column_indices_[i]]);
      if (!value && i == 0 && detect_footer_row()) return;
      if (!value || !std::isfinite(*value))
        throw_invalid_sample(line_number_, column_indices_[i], cells_[column_indices_[i]]);
      block[i].push_back(static_cast<float>(*value));
    }
    if (footer_line_number_ > 0)
      throw_invalid_sample(footer_line_number_, column_indices_[0], footer_cell_);
    if (has_extra_cells) {
      throw InputError(fmt::format("has more than {} on line {}",
                                   format_count(std::ssize(cells_), "column"), line_number_));
    }
    if (layout_.time_column) check_time(*layout_.time_column);
  }

  /// Returns whether the current row is free text, and records the first such row. Text is allowed
  /// as a footer; parse_row() rejects it if a data row follows.
  bool detect_footer_row() {
    if (layout_.dialect.parse_cell(cells_[0]) || parse_time_of_day(cells_[0]) ||
        cells_[0].empty() || is_missing_value(cells_[0]))
      return false;
    if (footer_line_number_ == 0) {
      std::tie(footer_line_number_, footer_cell_) =
          std::pair(line_number_, cells_[column_indices_[0]]);
    }
    return true;
  }

  [[noreturn]] static void throw_invalid_sample(std::size_t line, std::size_t column,
                                                std::string_view cell) {
    throw InputError(fmt::format("has {} on line {}, column {}; expected a finite number",
                                 cell.empty() ? "an empty cell" : fmt::format("'{:.40}'", cell),
                                 line, column + 1));
  }

  /// Throws InputError if the time column has a gap or decreases at the current row.
  void check_time(const TimeColumn& time_column) {
    const std::string_view cell = cells_[time_column.index];
    const std::optional<double> time = time_column.parse_time(cell, layout_.dialect);
    if (!time) throw InputError(fmt::format("has no valid timestamp on line {}", line_number_));
    const double step = previous_time_cell_.empty()
                            ? time_column.step
                            : time_column.compute_elapsed(previous_time_, *time);
    if (std::abs(step - time_column.step) > time_column.step / 2) {
      const double rounding_error =
          time_column.step == 1
              ? 0
              : std::min(
                    compute_resolution(cell, layout_.dialect.decimal_separator),
                    compute_resolution(previous_time_cell_, layout_.dialect.decimal_separator));
      if (step < 0 || std::abs(step - time_column.step) >
                          std::max(time_column.step / 2, 1.01 * rounding_error)) {
        throw InputError(fmt::format(
            "{} on line {}: the time changes from {} to {}; split the file into separate "
            "recordings at this line",
            step > 0 ? "has a gap" : "is out of order", line_number_, previous_time_cell_, cell));
      }
    }
    previous_time_ = *time;
    previous_time_cell_ = cell;
  }

  LineReader line_reader_;
  std::vector<std::string> initial_lines_;
  TextLayout layout_;
  std::vector<std::size_t> column_indices_;
  std::size_t line_number_ = 0;  // The number of lines consumed.
  Cells cells_;
  std::size_t footer_line_number_ = 0;
  std::string footer_cell_;
  double previous_time_ = 0;
  std::string previous_time_cell_;
};

}  // namespace

std::unique_ptr<SignalReader> make_text_reader(const fs::path& path) {
  return std::make_unique<TextReader>(path);
}

}  // namespace lehr
