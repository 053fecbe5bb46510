#include "base/units.h"

#include <fmt/format.h>

#include <boost/regex.hpp>
#include <cmath>
#include <map>

namespace lehr {
namespace {

constexpr std::size_t kMaxDurationTextLength = 100;
constexpr double kMaxSeconds = 1e9;

}  // namespace

double parse_duration(const Field& field) {
  static const boost::regex clock_pattern(R"((?:(\d+)-)?(\d+):(\d\d):(\d\d))");
  static const boost::regex term_pattern(
      R"( *(\d+\.?\d*|\.\d+) *(ms|s(ec(ond)?s?)?|m(in(ute)?s?)?|h(rs?|ours?)?|d(ays?)?)(?![a-z]))");
  const std::map<char, double> unit_seconds{{'s', 1}, {'m', 60}, {'h', 3600}, {'d', 86400}};
  std::string unparsed = field.get_json().is_number() ? "" : fold_case(field.as_string());
  double seconds = field.get_json().is_number() ? field.as_double() : 0;
  boost::smatch match;
  if (boost::regex_match(unparsed, match, clock_pattern)) unparsed = match.format("0$1d$2h$3m$4s");
  while (unparsed.size() < kMaxDurationTextLength &&
         boost::regex_search(unparsed, match, term_pattern, boost::match_continuous)) {
    seconds += std::stod(match[1]) * (match[2] == "ms" ? 1e-3 : unit_seconds.at(match.str(2)[0]));
    unparsed = match.suffix();
  }
  if (!unparsed.empty() || seconds <= 0 || seconds > kMaxSeconds) {
    field.throw_error(fmt::format(
        "is {:.60}, but must be a duration above 0 and at most {:g} s, such as 90s, 10m or 1h30m",
        dump_json(field.get_json()), kMaxSeconds));
  }
  return seconds;
}

double parse_size(const Field& field) {
  static const boost::regex size_pattern(R"((\d{1,9}\.?\d{0,9}) *([kmgt])(i?b)?)");
  const std::string text = fold_case(field.as_string());
  boost::smatch match;
  if (!boost::regex_match(text, match, size_pattern) || std::stod(match[1]) == 0) {
    field.throw_error(fmt::format(
        "is {:.60}, but must be a size above 0 with a unit, such as 512M or 16G", text));
  }
  return std::stod(match[1]) * std::pow(1024, std::string_view(" kmgt").find(match.str(2)));
}

}  // namespace lehr
