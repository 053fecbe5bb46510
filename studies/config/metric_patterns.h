// Regular expressions that extract metrics from a program's output.
#pragma once

#include <memory>

#include "base/field.h"

namespace lehr {

class MetricPatterns {
 public:
  MetricPatterns() = default;
  /// The field is absent, one expression for `default_metric`, or a map from metric names to
  /// expressions. Each expression has one capture group, around the number. Throws FieldError.
  MetricPatterns(const Field& field, const std::string& default_metric);

  bool empty() const { return expressions_ == nullptr; }
  StringList get_metric_names() const;
  /// Returns the metrics that match in `line`, each from its last match. A value is null for NaN
  /// and infinity, and is the captured text if that is not a number. Throws InputError if matching
  /// exceeds the regex engine's complexity limit.
  Json find_metrics(std::string_view line) const;

 private:
  struct Expressions;
  std::shared_ptr<const Expressions> expressions_;
};

}  // namespace lehr
