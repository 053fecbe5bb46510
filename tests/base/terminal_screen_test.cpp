#include "base/terminal_screen.h"

#include <gtest/gtest.h>

#include "base/text.h"

namespace lehr {
namespace {

/// Returns the non-blank rows that `output` displays, including those that scrolled out.
StringList render_rows(std::string_view output) {
  StringList rows;
  const auto add_row = [&](std::string_view row) {
    if (!trim(row).empty()) rows.emplace_back(trim(row));
  };
  TerminalScreen screen;
  for (const std::string& line : split(output, '\n')) screen.write_line(line, add_row);
  screen.visit_rows(add_row);
  return rows;
}

TEST(TerminalScreen, IgnoresSequencesThatDisplayNothing) {
  for (const char* output :
       {"\x1b[1;38;5;32m0.75\x1b[0m", "\x1b]0;title 3\a0.75", "\x1b[?25l0.75\x1b(B\x1b[m\r",
        "\x1b]8;;file:///9\x1b\\0.75\x1b]8;;\x1b\\", "0.\a75\x1b", "0.75\x1b["}) {
    EXPECT_EQ(render_rows(output), StringList{"0.75"}) << output;
  }
  EXPECT_EQ(strip_escape_sequences("a\x1b[32mb\x1b]0;title\ac"), "abc");
}

TEST(TerminalScreen, AppliesEditsWithinRow) {
  for (const char* output : {"epoch 3/3\r         \r0.25", "0.999999\r0.25", "0.95\b\b2", "0.2€\b5",
                             "0.2599\x1b[2D\x1b[K", "0.9\x1b[2K\x1b[G0.25", "99 0.25\x1b[2G\x1b[1K",
                             "0.95\x1b[3G2", "0.\x1b[s99\x1b[u25"}) {
    EXPECT_EQ(render_rows(output), StringList{"0.25"}) << output;
  }
}

TEST(TerminalScreen, AppliesEditsAcrossRows) {
  EXPECT_EQ(render_rows("a\nbar 1\n\x1b[1A\x1b[2K"), StringList{"a"});
  EXPECT_EQ(render_rows("a\nbar 1\nbar 2\n\x1b[2F\x1b[Jb"), (StringList{"a", "b"}));
  EXPECT_EQ(render_rows("a\nb\x1b[Hc\x1b[2Bd"), (StringList{"c", "b", "d"}));
  EXPECT_EQ(render_rows("a\nb\n\x1b[H\x1b[2Jc"), (StringList{"a", "b", "c"}));
}

TEST(TerminalScreen, PreservesOrderOfScrolledRows) {
  StringList rows;
  for (int i = 0; i < 1000; ++i)
    rows.push_back(i == 500 ? std::string(100'000, 'x') : std::to_string(i));
  EXPECT_EQ(render_rows(join(rows, "\n")), rows);
}

TEST(TerminalScreen, ReturnsRevisitedRowOnlyIfItChanged) {
  TerminalScreen screen;
  const auto ignore_row = [](std::string_view /*row*/) {};
  EXPECT_EQ(screen.write_line("a", ignore_row), "a");
  EXPECT_EQ(screen.write_line("a", ignore_row), "a");
  EXPECT_EQ(screen.write_line("inner\x1b[A", ignore_row), std::nullopt);
  EXPECT_EQ(screen.write_line("inner\x1b[Ab", ignore_row), "b");
}

}  // namespace
}  // namespace lehr
