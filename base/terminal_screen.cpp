#include "base/terminal_screen.h"

#include <algorithm>
#include <charconv>
#include <memory>
#include <utility>

namespace lehr {
namespace {

constexpr char kEscape = '\x1b';
// The limits bound the memory of a screen. A longer row scrolls out at its newline.
constexpr std::size_t kScreenRowCount = 128;
constexpr std::size_t kMaxRetainedRowBytes = 16 << 10;
constexpr std::size_t kMaxPaddingBytes = 1024;

bool is_control_character(char character) {
  const auto byte = static_cast<unsigned char>(character);
  return (byte < 0x20 && byte != '\t') || byte == 0x7f;
}

bool starts_code_point(char character) {
  return (static_cast<unsigned char>(character) & 0xc0U) != 0x80U;
}

/// Returns the offset that is `count` code points after `offset`, or the size of `text`.
std::size_t skip_code_points(std::string_view text, std::size_t offset, std::size_t count) {
  for (; count > 0 && offset < text.size(); --count) {
    ++offset;
    while (offset < text.size() && !starts_code_point(text[offset])) ++offset;
  }
  return offset;
}

/// Returns the length of the escape sequence with which `text` starts.
std::size_t measure_escape_sequence(std::string_view text) {
  if (text.size() < 2) return text.size();
  // OSC, DCS, SOS, PM and APC introduce a string that ends at BEL or at the next sequence (ST).
  if (std::string_view("]PX^_").find(text[1]) != std::string_view::npos) {
    const std::size_t end = std::min(text.find_first_of("\a\x1b", 2), text.size());
    return text.substr(end).starts_with('\a') ? end + 1 : end;
  }
  const bool is_csi = text[1] == '[';
  std::size_t length = is_csi ? 2 : 1;
  const char first_final_byte = is_csi ? '@' : '0';
  while (length < text.size() && text[length] >= ' ' && text[length] < first_final_byte) ++length;
  return length < text.size() && !is_control_character(text[length]) ? length + 1 : length;
}

/// Removes the first of the `;`-separated parameters and returns it; 0 if it is absent.
std::size_t take_csi_parameter(std::string_view& parameters) {
  unsigned short value = 0;
  std::from_chars(std::to_address(parameters.begin()), std::to_address(parameters.end()), value);
  parameters.remove_prefix(std::min(parameters.find(';'), parameters.size() - 1) + 1);
  return value;
}

}  // namespace

std::string strip_escape_sequences(std::string_view text) {
  std::string stripped;
  for (std::size_t start = 0; (start = text.find(kEscape)) != std::string_view::npos;) {
    stripped += text.substr(0, start);
    text.remove_prefix(start + measure_escape_sequence(text.substr(start)));
  }
  return stripped.append(text);
}

std::optional<std::string> TerminalScreen::write_line(std::string_view line,
                                                      const RowHandler& on_scrolled_row) {
  while (!line.empty()) {
    std::size_t length = std::ranges::find_if(line, is_control_character) - line.begin();
    if (length > 0) {
      write_text(line.substr(0, length));
    } else if (line.front() == kEscape) {
      length = measure_escape_sequence(line);
      apply_escape_sequence(line.substr(0, length), on_scrolled_row);
    } else {
      length = 1;
      apply_control_character(line.front());
    }
    line.remove_prefix(length);
  }
  Row& row = rows_[cursor_.row];
  const std::size_t hash = std::hash<std::string>()(row.text);
  std::optional<std::string> changed_text;
  if (std::exchange(row.reported_hash, hash) != hash) changed_text = row.text;
  const bool is_long_row = row.text.size() > kMaxRetainedRowBytes;
  move_cursor({cursor_.row + 1, 0});
  if (is_long_row) scroll_rows(cursor_.row, on_scrolled_row);
  if (cursor_.row == kScreenRowCount) scroll_rows(1, on_scrolled_row);
  return changed_text;
}

void TerminalScreen::visit_rows(const RowHandler& on_row) const {
  for (const Row& row : rows_) on_row(row.text);
}

void TerminalScreen::write_text(std::string_view text) {
  std::string& row = rows_[cursor_.row].text;
  if (cursor_.column == 0) {
    row.clear();
    cursor_offset_ = 0;
  }
  const std::size_t offset = locate_cursor();
  const std::size_t width = std::ranges::count_if(text, starts_code_point);
  row.replace(offset, skip_code_points(row, offset, width) - offset, text);
  cursor_.column += std::max<std::size_t>(width, 1);
  cursor_offset_ = offset + text.size();
}

void TerminalScreen::apply_control_character(char character) {
  if (character == '\r') move_cursor({cursor_.row, 0});
  if (character != '\b' || cursor_.column == 0) return;
  --cursor_.column;
  if (!cursor_offset_) return;
  const std::string& row = rows_[cursor_.row].text;
  std::size_t& offset = *cursor_offset_;
  if (offset > 0) --offset;
  while (offset > 0 && !starts_code_point(row[offset])) --offset;
}

void TerminalScreen::apply_escape_sequence(std::string_view sequence,
                                           const RowHandler& on_scrolled_row) {
  const bool is_csi = sequence.starts_with("\x1b[");
  if (sequence.substr(1) == "7" || sequence.substr(1) == "[s") saved_cursor_ = cursor_;
  if (sequence.substr(1) == "8" || sequence.substr(1) == "[u") move_cursor(saved_cursor_);
  if (!is_csi || sequence.size() < 3) return;
  std::string_view parameters = sequence.substr(2);
  const std::size_t mode = take_csi_parameter(parameters);
  const std::size_t count = std::max<std::size_t>(mode, 1);
  const auto [row, column] = cursor_;
  const std::size_t last_row = kScreenRowCount - 1;
  // A vertical move goes to the start of a row, so that what is written next replaces that row.
  switch (sequence.back()) {
    case 'A':
    case 'F': move_cursor({row - std::min(row, count), 0}); break;
    case 'B':
    case 'E': move_cursor({std::min(row + count, last_row), 0}); break;
    case 'C': move_cursor({row, column + count}); break;
    case 'D': move_cursor({row, column - std::min(column, count)}); break;
    case 'G': move_cursor({row, count - 1}); break;
    case 'H':
    case 'f':
      move_cursor({std::min(count - 1, last_row),
                   std::max<std::size_t>(take_csi_parameter(parameters), 1) - 1});
      break;
    case 'J': erase_in_screen(mode, on_scrolled_row); break;
    case 'K': erase_in_row(mode); break;
    default: break;
  }
}

void TerminalScreen::erase_in_row(std::size_t mode) {
  std::string& row = rows_[cursor_.row].text;
  const std::size_t offset = locate_cursor();
  if (mode == 0) {
    row.resize(offset);
    return;
  }
  // Mode 1 erases up to and including the cursor, and mode 2 the whole row.
  const std::size_t end = mode == 1 ? skip_code_points(row, offset, 1) : row.size();
  row.replace(0, end, end < row.size() ? cursor_.column + 1 : 0, ' ');
  cursor_offset_.reset();
}

void TerminalScreen::erase_in_screen(std::size_t mode, const RowHandler& on_scrolled_row) {
  if (mode == 0) {
    erase_in_row(0);
    rows_.resize(cursor_.row + 1);
  } else if (mode == 2) {
    // Like most terminals, this moves the rows to the scrollback.
    rows_.emplace_back();
    scroll_rows(rows_.size() - 1, on_scrolled_row);
    move_cursor({});
  }
}

void TerminalScreen::move_cursor(Cursor target) {
  cursor_ = target;
  cursor_offset_.reset();
  if (rows_.size() <= target.row) rows_.resize(target.row + 1);
}

void TerminalScreen::scroll_rows(std::size_t row_count, const RowHandler& on_scrolled_row) {
  for (; row_count > 0; --row_count) {
    for (Cursor* cursor : {&cursor_, &saved_cursor_}) cursor->row -= cursor->row > 0 ? 1 : 0;
    const Row row = std::move(rows_.front());
    rows_.pop_front();
    on_scrolled_row(row.text);
  }
}

std::size_t TerminalScreen::locate_cursor() {
  if (cursor_offset_) return *cursor_offset_;
  std::string& row = rows_[cursor_.row].text;
  std::size_t offset = 0;
  std::size_t column = 0;
  for (; column < cursor_.column && (offset < row.size() || offset < kMaxPaddingBytes); ++column) {
    if (offset == row.size()) row += ' ';
    offset = skip_code_points(row, offset, 1);
  }
  cursor_.column = column;
  cursor_offset_ = offset;
  return offset;
}

}  // namespace lehr
