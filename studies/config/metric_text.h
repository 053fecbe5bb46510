// Parses a metric from the text with which programs print a number or a one-element array.
#pragma once

#include <optional>
#include <string_view>

#include "base/json.h"

namespace lehr {

/// Parses all of `text` as a number, which may be NaN or infinite, or as an array or tensor with
/// one element: `[0.5]`, `tensor(0.5, device='cuda:0')`, `np.float64(0.5)`, or R's `[1] 0.5`.
std::optional<double> parse_metric(std::string_view text);

/// Like parse_metric(), for a capture such as `(\S+)`. It may include punctuation after the number,
/// and may end before the attributes of a tensor, as in `tensor([0.5],`.
std::optional<double> parse_captured_metric(std::string_view text);

/// Returns null for NaN and infinity, which JSON cannot represent.
Json to_metric_value(double number);

}  // namespace lehr
