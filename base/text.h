// String utilities: splitting, case folding, number parsing, quoting and message formatting.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lehr {

using StringList = std::vector<std::string>;

/// Removes leading and trailing spaces, tabs and line breaks.
std::string_view trim(std::string_view text);

/// Removes a leading UTF-8 byte order mark (BOM), which some editors write.
std::string_view strip_bom(std::string_view text);
/// Applies Unicode case folding and NFKC normalization, for case-insensitive comparison. Returns
/// invalid UTF-8 unchanged.
std::string fold_case(std::string_view text);
/// Splits at every `separator`, keeping empty parts. An empty `text` has no parts.
StringList split(std::string_view text, char separator);
std::string join(const StringList& parts, std::string_view separator = ", ");
bool contains(const StringList& list, std::string_view value);

/// Parses all of `text` as a number, including NaN and infinity. Returns std::nullopt on failure.
std::optional<double> parse_number(std::string_view text);

/// Returns a suffix for an error message: "; did you mean 'x'?" if a candidate is within a small
/// edit distance of `input`, otherwise "; choose from a, b, c". Returns "" without candidates.
std::string format_suggestion(std::string_view input, const StringList& candidates);

/// Replaces control characters, so that untrusted text cannot inject terminal escape sequences.
/// Newlines and tabs are kept if `multiline` is true, and become spaces otherwise.
std::string sanitize_text(std::string_view text, bool multiline = false);

/// Quotes `text`, if necessary, so that a POSIX shell reads it as one argument.
std::string quote_shell_argument(const std::string& text);

/// Rounds to a number of significant decimal digits, so that the value serializes compactly.
double round_to_digits(double value, int significant_digits);

/// Formats a count with a singular or plural noun: "1 trial", "2 trials".
std::string format_count(long count, std::string_view noun);

/// Formats a duration for display: "0.42 s", "12.0 s", "3 min 20 s", "2 h 5 min".
std::string format_duration(double seconds);

}  // namespace lehr
