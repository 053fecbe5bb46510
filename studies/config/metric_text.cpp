#include "studies/config/metric_text.h"

#include <algorithm>
#include <boost/regex.hpp>
#include <cmath>

#include "base/text.h"

namespace lehr {
namespace {

constexpr std::size_t kMaxArrayTextBytes = 300;

/// Returns the element of a one-element array. If `is_capture` is false, `text` must be complete.
std::optional<double> parse_array_element(std::string_view text, bool is_capture) {
  static const boost::regex expression(
      R"((?:\[1\]\s+)?(?<call>(?:(?:\w+\.)*)"
      R"((?:\w*[Tt]ensor|\w*[Aa]rray|matrix|Decimal|(?:b?float|u?int|double)\d*))?\()?)"
      R"((?<open>[\[\s]*+)['"]?(?<number>[-+.\w]++)['"]?(?<close>[\]\s]*+)(?<rest>.*))");
  // What may follow the element in a call: keyword arguments, or the comma of a tuple.
  static const boost::regex call_end(R"((?:,\s*(?:\w+=.*)?)?\))");
  static const boost::regex truncated_call_end(R"(,(?:\s*\w+=.*)?|\)[.,;)\]}]*)");
  boost::cmatch match;
  if (text.size() > kMaxArrayTextBytes ||
      !boost::regex_match(text.begin(), text.end(), match, expression))
    return std::nullopt;
  const std::string rest = match.str("rest");
  const auto open_count = std::ranges::count(match.str("open"), '[');
  const auto close_count = std::ranges::count(match.str("close"), ']');
  if (is_capture ? close_count < open_count : close_count != open_count) return std::nullopt;
  bool is_complete =
      rest.empty() || (is_capture && rest.find_first_not_of(".,;%)]}") == std::string::npos);
  if (match["call"].matched) {
    // Without a type name, `(0.5,` may be the start of a longer tuple.
    const bool is_tuple = match.length("call") == 1 && rest.starts_with(',');
    is_complete = boost::regex_match(rest, call_end) ||
                  (is_capture && !is_tuple && boost::regex_match(rest, truncated_call_end));
  }
  return is_complete ? parse_number(match.str("number")) : std::nullopt;
}

}  // namespace

std::optional<double> parse_metric(std::string_view text) {
  text = trim(text);
  const std::optional<double> number = parse_number(text);
  return number ? number : parse_array_element(text, /*is_capture=*/false);
}

std::optional<double> parse_captured_metric(std::string_view text) {
  text = trim(text);
  const std::optional<double> number =
      parse_number(text.substr(0, text.find_last_not_of(".,;%)]}|'\"") + 1));
  return number ? number : parse_array_element(text, /*is_capture=*/true);
}

Json to_metric_value(double number) { return std::isfinite(number) ? Json(number) : Json(); }

}  // namespace lehr
