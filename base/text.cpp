#include "base/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <utf8proc.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <ranges>
#include <utility>

namespace lehr {
namespace {

/// Returns the Levenshtein distance in bytes.
std::size_t compute_edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char character : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t substitution_cost = diagonal + (character == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({substitution_cost, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kWhitespace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kWhitespace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kWhitespace) - first + 1);
}

std::string_view strip_bom(std::string_view text) {
  return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

std::string fold_case(std::string_view text) {
  const std::vector<utf8proc_uint8_t> bytes(text.begin(), text.end());
  utf8proc_uint8_t* folded = nullptr;
  const auto size = utf8proc_map(
      bytes.data(), std::ssize(bytes), &folded,
      static_cast<utf8proc_option_t>(UTF8PROC_COMPAT | UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(folded, std::free);
  return size < 0 ? std::string(text) : std::string(folded, folded + size);
}

StringList split(std::string_view text, char separator) {
  StringList parts;
  for (const auto part : std::views::split(text, separator)) {
    parts.emplace_back(part.begin(), part.end());
  }
  return parts;
}

std::string join(const StringList& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

bool contains(const StringList& list, std::string_view value) {
  return std::ranges::find(list, value) != list.end();
}

std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const char* begin = std::to_address(text.begin());
  const auto [parsed_end, error] = std::from_chars(begin, begin + text.size(), value);
  if (error != std::errc() || parsed_end != begin + text.size()) return std::nullopt;
  return value;
}

std::string format_suggestion(std::string_view input, const StringList& candidates) {
  if (candidates.empty()) return "";
  const std::string folded_input = fold_case(input.substr(0, 100));
  const auto compute_distance = [&](const std::string& candidate) {
    return compute_edit_distance(folded_input, fold_case(candidate));
  };
  const std::string& closest = *std::ranges::min_element(candidates, {}, compute_distance);
  if (compute_distance(closest) <= (folded_input.size() + 2) / 3) {
    return fmt::format("; did you mean '{}'?", closest);
  }
  return fmt::format("; choose from {}", fmt::join(candidates | std::views::take(30), ", "));
}

std::string sanitize_text(std::string_view text, bool multiline) {
  std::string sanitized(text);
  for (std::size_t i = 0; i < sanitized.size(); ++i) {
    const auto byte = static_cast<unsigned char>(sanitized[i]);
    const bool is_whitespace = byte == '\n' || byte == '\t' || byte == '\r';
    if (is_whitespace && (!multiline || byte == '\r')) sanitized[i] = ' ';
    if (!is_whitespace && (byte < 0x20 || byte == 0x7f)) sanitized[i] = '?';
    // The C1 control characters, U+0080 to U+009F, take two bytes in UTF-8.
    if (i > 0 && sanitized[i - 1] == '\xc2' && byte >= 0x80 && byte < 0xa0) {
      sanitized[i - 1] = sanitized[i] = '?';
    }
  }
  return sanitized;
}

std::string quote_shell_argument(const std::string& text) {
  const auto is_safe = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("/._-+").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_safe)) return text;
  return "'" + join(split(text, '\''), R"('\'')") + "'";
}

double round_to_digits(double value, int significant_digits) {
  return parse_number(fmt::format("{:.{}g}", value, significant_digits)).value_or(value);
}

std::string format_count(long count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_duration(double seconds) {
  if (seconds < 1) return fmt::format("{:.2f} s", seconds);
  if (seconds < 59.5) return fmt::format("{:.1f} s", seconds);
  const long rounded = std::lround(seconds);
  if (rounded < 3600) return fmt::format("{} min {} s", rounded / 60, rounded % 60);
  return fmt::format("{} h {} min", rounded / 3600, rounded % 3600 / 60);
}

}  // namespace lehr
