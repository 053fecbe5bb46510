#include "trainers/readers/header_parsing.h"

#include <algorithm>
#include <map>
#include <regex>

#include "base/text.h"

namespace lehr {
namespace {

// Limits the input of std::regex, which recurses once per character and can overflow the stack.
constexpr std::size_t kMaxCommentLength = 300;

/// Splits a name into lowercase alphanumeric words. The micro sign becomes "u".
StringList split_words(std::string_view name) {
  std::string text = fold_case(name.substr(0, kMaxCommentLength));
  if (const std::size_t micro = text.find("\u03bc"); micro != std::string::npos)
    text.replace(micro, 2, "u");
  std::ranges::replace_if(text, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
  StringList words = split(text, ' ');
  std::erase(words, "");
  return words;
}

const std::map<std::string, double>& get_time_units() {
  static const std::map<std::string, double> units{
      {"s", 1},        {"sec", 1},  {"secs", 1},   {"seconds", 1},  {"ms", 1e3}, {"msec", 1e3},
      {"millis", 1e3}, {"us", 1e6}, {"usec", 1e6}, {"micros", 1e6}, {"ns", 1e9}};
  return units;
}

/// Returns `std::nullopt` if the number's separator could be a thousands separator.
std::optional<double> parse_unambiguous_number(const std::string& number) {
  return has_ambiguous_separator(number) ? std::nullopt : parse_cell_number(number);
}

}  // namespace

std::optional<double> parse_cell_number(std::string cell) {
  std::ranges::replace(cell, ',', '.');
  return parse_number(cell);
}

bool has_ambiguous_separator(const std::string& cell) {
  static const std::regex thousands_pattern(R"([1-9]\d{0,2}[.,]\d{3})");
  return cell.size() < 8 && std::regex_match(cell, thousands_pattern);
}

bool are_equivalent_cells(const std::string& a, const std::string& b) {
  return fold_case(a) == fold_case(b) ||
         (parse_cell_number(a) && parse_cell_number(a) == parse_cell_number(b));
}

std::string normalize_column_name(std::string_view name) {
  return fold_case(trim(name.substr(0, name.find_first_of("(["))));
}

bool is_time_column(std::string_view name) {
  StringList words = split_words(name);
  if (words.size() > 1 && get_time_units().contains(words.back())) words.pop_back();
  return contains({"time", "t", "timestamp", "seconds", "elapsed", "elapsedtime", "zeit", "temps"},
                  join(words, ""));
}

bool is_rate_column(std::string_view name) {
  return contains({"fs", "sr", "samplerate", "samplingrate", "samplingfrequency"},
                  join(split_words(name), ""));
}

bool is_rpm_column(std::string_view name) {
  const StringList words = split_words(name);
  return !words.empty() && words.back().ends_with("rpm");
}

std::optional<double> get_ticks_per_second(std::string_view name) {
  const StringList words = split_words(name);
  if (words.empty() || !get_time_units().contains(words.back())) return std::nullopt;
  return get_time_units().at(words.back());
}

std::optional<double> parse_rate_comment(std::string_view line) {
  static const std::regex pattern(
      R"((?:^|[^a-z])(?:sampl(?:e|ing)[ _-]?(?:rate|freq(?:uency)?)|fs)[ _([]*(k?)(?:hz|s/s)?[\])]?[ \t:=,;"]+(\d+(?:[.,]\d+)?(?:e\+?\d+)?)(?![\d.]| \d) *(k?))");
  const std::string text = fold_case(line.substr(0, kMaxCommentLength));
  std::smatch match;
  if (!std::regex_search(text, match, pattern)) return std::nullopt;
  const bool is_kilo = match.length(1) + match.length(3) > 0;
  const double rate =
      (is_kilo ? parse_cell_number(match[2]) : parse_unambiguous_number(match[2])).value_or(0) *
      (is_kilo ? 1000 : 1);
  return rate > 0 ? std::optional(rate) : std::nullopt;
}

std::optional<double> parse_rpm_comment(std::string_view line) {
  static const std::regex pattern(
      R"((\d+(?:[.,]\d+)?)[ _]?rpm|rpm[\])]?[ \t_:=,;"]*(\d+(?:[.,]\d+)?))");
  const std::string text = fold_case(line.substr(0, kMaxCommentLength));
  std::smatch match;
  if (!std::regex_search(text, match, pattern)) return std::nullopt;
  const double rpm = parse_unambiguous_number(match.str(1) + match.str(2)).value_or(0);
  return rpm > 0 ? std::optional(rpm) : std::nullopt;
}

}  // namespace lehr
