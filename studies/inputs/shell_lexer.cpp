#include "studies/inputs/shell_lexer.h"

#include <algorithm>
#include <cctype>
#include <utility>

namespace lehr {
namespace {

constexpr int kMaxSubstitutionDepth = 32;

class ShellLexer {
 public:
  explicit ShellLexer(std::string_view text) : text_(text) {}

  std::vector<ShellCommand> read_all_commands() {
    read_commands('\0');
    return std::move(commands_);
  }

 private:
  char peek_character() const { return text_.empty() ? '\0' : text_.front(); }

  char read_character() { return read_prefix(1).append(1, '\0').front(); }

  std::string read_prefix(std::size_t length) {
    std::string prefix(text_.substr(0, length));
    text_.remove_prefix(prefix.size());
    return prefix;
  }

  /// Consumes `delimiter`, but does not return it.
  std::string read_until(char delimiter) {
    std::string prefix = read_prefix(text_.find(delimiter));
    read_character();
    return prefix;
  }

  void end_command(ShellCommand& command) {
    if (!command.words.empty() || !command.input_files.empty() || !command.output_files.empty())
      commands_.push_back(std::exchange(command, {}));
  }

  void read_commands(char terminator) {
    if (depth_ == kMaxSubstitutionDepth) return;
    ++depth_;
    ShellCommand command;
    while (!text_.empty() && peek_character() != terminator) {
      const char c = peek_character();
      if (c == '#') {
        read_prefix(text_.find('\n'));
      } else if (c == '<' || c == '>') {
        read_redirection(command, terminator);
      } else if (c == ' ' || c == '\t' || c == '\r') {
        read_character();
      } else if (is_separator(c)) {
        end_command(command);
        if (read_character() == '(') read_commands(')');
      } else if (std::string word = read_word(terminator); !word.empty()) {
        command.words.push_back(std::move(word));
      }
    }
    read_character();
    end_command(command);
    --depth_;
  }

  static bool is_separator(char c) { return std::string_view("\n;&|()").find(c) != kNotFound; }

  void read_redirection(ShellCommand& command, char terminator) {
    const std::string operation = read_prefix(text_.find_first_not_of("<>&|"));
    read_prefix(text_.find_first_not_of(" \t"));
    const std::string operand = read_word(terminator);
    if (operation == "<") command.input_files.push_back(operand);
    if (operation.front() == '>') command.output_files.push_back(operand);
  }

  std::string read_word(char terminator) {
    std::string word;
    for (bool is_quoted = false; !text_.empty();) {
      const char c = peek_character();
      const bool is_delimiter =
          c == terminator || is_separator(c) || std::string_view(" \t\r<>").find(c) != kNotFound;
      if (is_delimiter && !is_quoted) break;
      read_character();
      if (c == '"') {
        is_quoted = !is_quoted;
      } else if (c == '\'' && !is_quoted) {
        word += read_until('\'');
      } else if (c == '\\') {
        if (const char escaped = read_character(); escaped != '\n') word += escaped;
      } else if (c == '$' || c == '`') {
        word += "${" + read_expansion(c) + '}';
      } else {
        word += c;
      }
    }
    return word;
  }

  /// Returns the contents of a parameter expansion, or nothing for a command substitution.
  std::string read_expansion(char opening) {
    if (opening == '`' || peek_character() == '(') {
      if (opening == '$') read_character();
      read_commands(opening == '`' ? '`' : ')');
      return "";
    }
    if (peek_character() == '{') return read_until('}').substr(1);
    const auto is_name_character = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    return read_prefix(std::ranges::find_if_not(text_, is_name_character) - text_.begin());
  }

  static constexpr std::size_t kNotFound = std::string_view::npos;

  std::string_view text_;  // The unread part.
  int depth_ = 0;
  std::vector<ShellCommand> commands_;
};

}  // namespace

std::vector<ShellCommand> split_shell_commands(std::string_view text) {
  return ShellLexer(text).read_all_commands();
}

}  // namespace lehr
