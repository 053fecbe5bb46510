#include "studies/config/metric_patterns.h"

#include <fmt/format.h>

#include <boost/regex.hpp>

#include "studies/config/metric_text.h"

namespace lehr {
namespace {

// The end of a line that is searched if the whole line exceeds the complexity limit.
constexpr std::size_t kLineTailBytes = 4096;

boost::regex compile_pattern(const Field& field) {
  boost::regex expression;
  try {
    expression.assign(field.as_string());
  } catch (const boost::regex_error& error) {
    field.throw_error(fmt::format("invalid regular expression: {:.200}", error.what()));
  }
  if (expression.mark_count() != 1) {
    field.throw_error(fmt::format(
        R"(has {} capture groups, expected exactly one around the number, as in 'accuracy: (\S+)')",
        expression.mark_count()));
  }
  return expression;
}

/// Returns the text of a capture in `line`. A group such as `([\d.]+)` stops
/// at the exponent of `1e-05` and captures the 64 of `float64(0.5)`; both are corrected.
std::string get_captured_text(const boost::csub_match& capture, std::string_view line) {
  static const boost::regex exponent(R"([eE][-+]?\d+)");
  static const boost::regex call_argument(R"(\([^()]*\))");
  const std::string_view before(line.begin(), capture.first);
  const bool is_type_width = before.ends_with("float") || before.ends_with("int");
  boost::cmatch rest;
  if (!boost::regex_search(capture.second, line.end(), rest,
                           is_type_width ? call_argument : exponent, boost::match_continuous))
    return capture.str();
  return is_type_width ? rest.str() : capture.str() + rest.str();
}

/// Returns the value of the last match, as MetricPatterns::find_metrics() defines it.
std::optional<Json> find_last_value(const boost::regex& expression, std::string_view line) {
  std::optional<Json> value;
  boost::cmatch match;
  for (const char* start = line.begin(); boost::regex_search(
           start, line.end(), match, expression,
           start == line.begin() ? boost::match_default : boost::match_prev_avail, line.begin());) {
    const char* next = match[0].second;
    if (match[1].matched) {
      const std::string text = get_captured_text(match[1], line);
      const std::optional<double> number = parse_captured_metric(text);
      value = number ? to_metric_value(*number) : Json(text);
      // Text that is not a number may contain the next match, as in `a=1]a=2`.
      if (!number && match[1].first > match[0].first) next = match[1].first;
    }
    if (next == line.end()) break;
    start = std::max(next, match[0].first + 1);
  }
  return value;
}

}  // namespace

struct MetricPatterns::Expressions {
  std::vector<std::pair<std::string, boost::regex>> by_metric;
};

MetricPatterns::MetricPatterns(const Field& field, const std::string& default_metric) {
  Expressions compiled;
  if (field.get_json().is_object()) {
    for (const std::string& metric : field.get_keys())
      compiled.by_metric.emplace_back(metric, compile_pattern(field[metric]));
  } else if (field.is_present()) {
    compiled.by_metric.emplace_back(default_metric, compile_pattern(field));
  }
  if (!compiled.by_metric.empty())
    expressions_ = std::make_shared<Expressions>(std::move(compiled));
}

StringList MetricPatterns::get_metric_names() const {
  StringList names;
  if (empty()) return names;
  for (const auto& [metric, expression] : expressions_->by_metric) names.push_back(metric);
  return names;
}

Json MetricPatterns::find_metrics(std::string_view line) const try {
  Json metrics = Json::object();
  line = trim(line);
  if (empty() || line.empty()) return metrics;
  for (const auto& [metric, expression] : expressions_->by_metric) {
    if (std::optional<Json> value = find_last_value(expression, line))
      metrics[metric] = std::move(*value);
  }
  return metrics;
} catch (const std::runtime_error&) {
  if (line.size() > kLineTailBytes) return find_metrics(line.substr(line.size() - kLineTailBytes));
  throw InputError(fmt::format(
      "a regular expression in `result` exceeded the backtracking limit on the line: '{:.100}'",
      line));
}

}  // namespace lehr
