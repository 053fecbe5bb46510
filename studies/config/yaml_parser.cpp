// Document::parse_yaml(), on top of libyaml's event parser.
#include <fmt/format.h>
#include <yaml.h>

#include <algorithm>
#include <memory>
#include <new>
#include <span>
#include <utility>

#include "base/text.h"
#include "studies/config/document_builder.h"

namespace lehr {
namespace {

/// Returns a hint for syntax errors caused by invisible characters or by copy and paste, or "".
std::string format_syntax_hint(const std::string& text) {
  if (text.find("\n\t") != std::string::npos) return "; indent with spaces, not tabs";
  if (text.find("\u00a0") != std::string::npos) return "; replace the file's non-breaking spaces";
  return text.starts_with("```") ? "; remove the Markdown code fences (backticks)" : "";
}

std::string copy_yaml_string(const yaml_char_t* characters) {
  std::string text;
  for (; characters != nullptr && *characters != 0; ++characters)
    text += static_cast<char>(*characters);
  return text;
}

/// YAML allows a blank line or a comment to start with a tab, but libyaml does not. Moves the
/// indentation of such a line to its end, as spaces, so that all other lines keep their offsets.
std::vector<yaml_char_t> remove_comment_tabs(const std::string& text) {
  std::vector<yaml_char_t> bytes(text.begin(), text.end());
  for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(text.find_first_of("\r\n", begin), text.size());
    if (text[begin] != '\t') continue;
    const std::string_view content = trim(std::string_view(text).substr(begin, end - begin));
    // A line with these characters may be part of a quoted scalar that depends on their position.
    const bool is_comment =
        content.starts_with('#') && content.find_first_of(R"("'\)") == std::string_view::npos;
    if (!content.empty() && !is_comment) continue;
    const std::span line = std::span(bytes).subspan(begin, end - begin);
    std::ranges::fill(line, ' ');
    std::ranges::copy(content, line.begin());
  }
  return bytes;
}

// NOLINTBEGIN(*-union-access): libyaml's event is a tagged union.
class YamlEventReader {
 public:
  explicit YamlEventReader(const std::string& text)
      : text_(&text), bytes_(remove_comment_tabs(text)) {
    for (std::size_t i = 0; i < bytes_.size(); ++i) {
      const bool is_continuation_byte = (bytes_[i] & 0xc0U) == 0x80U;
      if (!is_continuation_byte) character_offsets_.push_back(i);
    }
    character_offsets_.push_back(bytes_.size());
    bytes_.push_back(0);  // libyaml rejects the null pointer of an empty vector.
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_input_string(&parser_, bytes_.data(), text.size());
    yaml_parser_set_encoding(&parser_, YAML_UTF8_ENCODING);
  }
  YamlEventReader(const YamlEventReader&) = delete;
  YamlEventReader& operator=(const YamlEventReader&) = delete;
  ~YamlEventReader() { yaml_parser_delete(&parser_); }

  Document read_document() {
    while (true) {
      yaml_event_t event{};
      if (yaml_parser_parse(&parser_, &event) == 0) throw_parser_error();
      const std::unique_ptr<yaml_event_t, void (*)(yaml_event_t*)> owner(&event, yaml_event_delete);
      if (event.type == YAML_STREAM_END_EVENT) return builder_.finish_document(*text_);
      add_event(event);
    }
  }

 private:
  struct OpenCollection {
    bool is_flow = false;
    bool is_block_map = false;
    /// The column of the keys of the innermost block map; -1 outside any, or before its first key.
    long key_column = -1;
  };

  /// libyaml's marks count characters, not bytes.
  std::size_t get_offset(const yaml_mark_t& mark) const {
    return character_offsets_[std::min(mark.index, character_offsets_.size() - 1)];
  }

  DocumentNode make_node(const yaml_event_t& event, DocumentNode::Kind kind,
                         const yaml_char_t* anchor, const yaml_char_t* tag) {
    OpenCollection& parent = open_collections_.back();
    if (parent.is_block_map && parent.key_column < 0) {
      // The `?` of an explicit key precedes the key's node.
      const std::size_t offset = get_offset(event.start_mark);
      const std::size_t indicator = offset == 0 ? 0 : text_->find_last_not_of(' ', offset - 1);
      const bool is_explicit = indicator < offset && (*text_)[indicator] == '?';
      parent.key_column =
          std::max(0L, static_cast<long>(event.start_mark.column) -
                           (is_explicit ? static_cast<long>(offset - indicator) : 0));
    }
    return {.kind = kind,
            .tag = copy_yaml_string(tag),
            .anchor = copy_yaml_string(anchor),
            .begin = get_offset(event.start_mark),
            .end = get_offset(event.end_mark),
            .line = static_cast<int>(event.start_mark.line) + 1};
  }

  void add_event(const yaml_event_t& event) {
    if (event.type == YAML_SCALAR_EVENT) {
      add_scalar(event);
    } else if (event.type == YAML_ALIAS_EVENT) {
      builder_.add_alias(make_node(event, DocumentNode::Kind::alias, nullptr, nullptr),
                         copy_yaml_string(event.data.alias.anchor));
    } else if (event.type == YAML_SEQUENCE_START_EVENT) {
      const auto& start = event.data.sequence_start;
      DocumentNode node = make_node(event, DocumentNode::Kind::sequence, start.anchor, start.tag);
      const long key_column = open_collections_.back().key_column;
      node.is_indentless = start.style == YAML_BLOCK_SEQUENCE_STYLE &&
                           std::cmp_equal(event.start_mark.column, key_column);
      builder_.add_node(std::move(node));
      open_collections_.push_back({start.style == YAML_FLOW_SEQUENCE_STYLE, false, key_column});
    } else if (event.type == YAML_MAPPING_START_EVENT) {
      const auto& start = event.data.mapping_start;
      builder_.add_node(make_node(event, DocumentNode::Kind::map, start.anchor, start.tag));
      const bool is_flow = start.style == YAML_FLOW_MAPPING_STYLE;
      open_collections_.push_back(
          {is_flow, !is_flow, is_flow ? open_collections_.back().key_column : -1});
    } else if (event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT) {
      // The map in `[a: 1]` has flow style, but no closing brace.
      const bool has_bracket =
          open_collections_.back().is_flow && event.end_mark.index > event.start_mark.index;
      builder_.close_collection(has_bracket ? std::optional(get_offset(event.end_mark))
                                            : std::nullopt);
      open_collections_.pop_back();
    }
  }

  void add_scalar(const yaml_event_t& event) {
    const auto& scalar = event.data.scalar;
    DocumentNode node = make_node(event, DocumentNode::Kind::scalar, scalar.anchor, scalar.tag);
    node.text.assign(scalar.value, scalar.value + scalar.length);
    node.is_plain = scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (scalar.style == YAML_LITERAL_SCALAR_STYLE || scalar.style == YAML_FOLDED_SCALAR_STYLE) {
      // The event includes the line breaks that follow the last line.
      node.end = text_->find_last_not_of(" \t\r\n", node.end - 1) + 1;
    } else if (!node.is_plain) {
      check_continuation_lines(node);
    }
    builder_.add_node(std::move(node));
  }

  /// YAML requires the further lines of a quoted scalar to be indented more than its key. libyaml
  /// does not check that, so a quote that is not closed would extend over keys to the next quote.
  void check_continuation_lines(const DocumentNode& node) const {
    const std::string_view source =
        std::string_view(*text_).substr(node.begin, node.end - node.begin);
    for (std::size_t i = source.find_first_of("\r\n"); i != std::string_view::npos;
         i = source.find_first_of("\r\n", i + 1)) {
      const std::size_t content = source.find_first_not_of(" \t", i + 1);
      // The line is blank, or has only the closing quote.
      if (content >= source.size() - 1 || source[content] == '\r' || source[content] == '\n')
        continue;
      if (std::cmp_less_equal(content - i - 1, open_collections_.back().key_column)) {
        throw DocumentError(node.line,
                            "not valid YAML: a quote is not closed on this line; close it, or "
                            "indent the string's further lines more than its key");
      }
    }
  }

  [[noreturn]] void throw_parser_error() const {
    if (parser_.problem == nullptr) throw std::bad_alloc();
    std::size_t line = parser_.problem_mark.line + 1;
    std::string message = parser_.problem;
    if (parser_.error == YAML_READER_ERROR) {
      line = std::ranges::count(text_->substr(0, parser_.problem_offset), '\n') + 1;
    } else if (parser_.context != nullptr) {
      const std::size_t context_line = parser_.context_mark.line + 1;
      message += fmt::format(" {} that starts on line {}", parser_.context, context_line);
      // The scanner fails inside one token, such as a quoted scalar that is never closed.
      if (parser_.error == YAML_SCANNER_ERROR) {
        message = fmt::format("{} {}", parser_.problem, parser_.context);
        line = context_line;
      }
    }
    throw DocumentError(static_cast<int>(line),
                        fmt::format("not valid YAML: {}{}", message, format_syntax_hint(*text_)));
  }

  const std::string* text_;
  std::vector<yaml_char_t> bytes_;
  std::vector<std::size_t> character_offsets_;
  yaml_parser_t parser_{};
  DocumentBuilder builder_;
  std::vector<OpenCollection> open_collections_ = std::vector<OpenCollection>(1);
};
// NOLINTEND(*-union-access)

}  // namespace

Document Document::parse_yaml(const std::string& source) {
  return YamlEventReader(source).read_document();
}

}  // namespace lehr
