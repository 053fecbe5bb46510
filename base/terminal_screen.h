// TerminalScreen: reduces a program's output to the text that a terminal would display.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace lehr {

/// Removes the ECMA-48 escape sequences (CSI, OSC and others) from `text`.
std::string strip_escape_sequences(std::string_view text);

/// A screen of unlimited width that interprets carriage returns, backspaces, cursor movement and
/// erasure, and ignores all other control characters and sequences.
///
/// It differs from a terminal in one respect: text that is written from the start of a row replaces
/// the whole row. The remainder of a longer previous text would otherwise extend a number.
class TerminalScreen {
 public:
  using RowHandler = std::function<void(std::string_view row)>;

  /// Writes `line` and a newline. Calls `on_scrolled_row`, in order, with each row that leaves the
  /// screen and so can no longer change. Returns the row on which the newline occurred, unless it
  /// has the same text as at its previous newline.
  std::optional<std::string> write_line(std::string_view line, const RowHandler& on_scrolled_row);

  /// Calls `on_row` with each row that is still on the screen, from top to bottom.
  void visit_rows(const RowHandler& on_row) const;

 private:
  struct Row {
    std::string text;
    std::size_t reported_hash = 0;  // Of `text` when write_line() last returned it.
  };
  struct Cursor {
    std::size_t row = 0;
    std::size_t column = 0;  // In code points.
  };

  void write_text(std::string_view text);
  void apply_control_character(char character);
  void apply_escape_sequence(std::string_view sequence, const RowHandler& on_scrolled_row);
  void erase_in_row(std::size_t mode);
  void erase_in_screen(std::size_t mode, const RowHandler& on_scrolled_row);
  void move_cursor(Cursor target);
  void scroll_rows(std::size_t row_count, const RowHandler& on_scrolled_row);
  /// Returns the byte offset of the cursor in its row, which is padded with spaces if necessary.
  std::size_t locate_cursor();

  std::deque<Row> rows_{1};
  Cursor cursor_;
  Cursor saved_cursor_;
  // The result of locate_cursor(), if it is known. It keeps writes to a long row linear in time.
  std::optional<std::size_t> cursor_offset_;
};

}  // namespace lehr
