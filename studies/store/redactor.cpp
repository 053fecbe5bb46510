#include "studies/store/redactor.h"

#include <algorithm>
#include <boost/regex.hpp>
#include <numeric>

#include "base/field.h"

namespace lehr {
namespace {

// The length of the indexed n-grams, and so of the shortest text that is redacted.
constexpr std::size_t kNgramLength = 4;
// A shorter value is redacted only as a whole word, unless it is a credential.
constexpr std::size_t kMinInfixLength = 8;
constexpr std::size_t kMinCredentialSubstringLength = 8;
constexpr std::size_t kMinSubstringLength = 12;
// A line of this length may have been truncated at either end.
constexpr std::size_t kMinTruncatedLineLength = 200;
constexpr int kMaxEscapeDepth = 2;

bool is_credential_name(const std::string& name) {
  static const boost::regex pattern(
      R"((token|key|secret|pass|password|passwd|passphrase|pwd|pin|auth|credentials?)(?![a-z]))",
      boost::regex::icase);
  return boost::regex_search(name, pattern);
}

/// Whether `value` is so common in program output that redacting it would only corrupt the text.
bool is_common_value(const std::string& value, bool is_credential) {
  static const boost::regex keyword(
      "true|false|none|null|auto|default|enabled|disabled|online|offline|debug|info|warn|warning|"
      R"(error|cuda(:\d+)?|(c\.|en_us\.)?utf-?8)",
      boost::regex::icase);
  static const boost::regex setting(R"(\d{1,5}|\d{1,2}(,\d{1,2})+|\d\.\d{1,5}|\de-\d+)");
  return value.size() < kNgramLength || boost::regex_match(value, keyword) ||
         (!is_credential && boost::regex_match(value, setting));
}

bool is_word_character(unsigned char character) {
  return std::isalnum(character) != 0 || character == '_';
}

bool is_word_boundary(std::string_view text, std::size_t offset) {
  return offset == 0 || offset == text.size() || !is_word_character(text[offset - 1]) ||
         !is_word_character(text[offset]);
}

/// Text in which escape sequences have been decoded.
struct DecodedText {
  std::string text;
  /// The offset in the original text of each byte of `text`, and of its end.
  std::vector<std::size_t> source_offsets;
};

std::string decode_escape(const boost::smatch& escape) {
  if (escape["hex"].matched) return {static_cast<char>(std::stoi(escape["hex"], nullptr, 16))};
  if (escape["json"].matched) {
    const Json decoded = Json::parse('"' + escape.str() + '"', nullptr, false);
    return decoded.is_string() ? decoded.get<std::string>() : escape.str();
  }
  return escape["shell"].matched ? "'" : escape["literal"].str();
}

/// Replaces each match of `pattern` by decode_escape().
DecodedText decode_escapes(const DecodedText& input, const boost::regex& pattern) {
  DecodedText output;
  std::size_t offset = 0;
  const auto copy_until = [&](std::size_t end) {
    for (; offset < end; ++offset) {
      output.text += input.text[offset];
      output.source_offsets.push_back(input.source_offsets[offset]);
    }
  };
  for (boost::sregex_iterator escape(input.text.begin(), input.text.end(), pattern);
       escape != boost::sregex_iterator(); ++escape) {
    copy_until(escape->position());
    output.text += decode_escape(*escape);
    output.source_offsets.resize(output.text.size(), input.source_offsets[offset]);
    offset += escape->length();
  }
  copy_until(input.text.size());
  output.source_offsets.push_back(input.source_offsets.back());
  return output;
}

/// Returns `text` and its decodings. Each kind of escape is decoded separately, because a value may
/// itself contain what looks like an escape of another kind.
std::vector<DecodedText> list_decodings(std::string_view text) {
  static const boost::regex terminal_or_shell(R"(\e\[[0-9;?]{0,40}[A-Za-z]|(?<shell>'\\''|'"'"'))");
  static const boost::regex backslash(
      R"(\\x(?<hex>[[:xdigit:]]{2})|\\(?<literal>[[:punct:] ])|)"
      R"((?<json>\\u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4}|\\u[[:xdigit:]]{4}|\\[bfnrt]))");
  static const boost::regex percent("%(?<hex>[[:xdigit:]]{2})");
  std::vector<DecodedText> decodings{
      {std::string(text), std::vector<std::size_t>(text.size() + 1)}};
  std::iota(decodings[0].source_offsets.begin(), decodings[0].source_offsets.end(), 0);
  for (const boost::regex* pattern : {&terminal_or_shell, &backslash, &percent}) {
    // Each pass decodes the results of the preceding one, so escapes may be nested.
    std::size_t first = 0;
    for (int depth = 0; depth < kMaxEscapeDepth; ++depth) {
      for (const std::size_t end = decodings.size(); first < end; ++first) {
        if (boost::regex_search(decodings[first].text, *pattern))
          decodings.push_back(decode_escapes(decodings[first], *pattern));
      }
    }
  }
  return decodings;
}

}  // namespace

Redactor::Redactor(const Json& definition) {
  const Field environment = Field(definition)["env"];
  for (const std::string& name : environment.get_keys())
    add_variable(name, to_display_string(environment[name].get_json()));
}

void Redactor::add_variable(const std::string& name, const std::string& value) {
  static const boost::regex placeholder(R"(\{[A-Za-z_][-\w.]*\})");
  static const boost::regex url_password(R"(://[^/:@\s]*:([^/\s]+)@)");
  const bool is_credential = is_credential_name(name);
  add_secret(name, value, is_credential);
  for (boost::sregex_token_iterator literal(value.begin(), value.end(), placeholder, -1);
       literal != boost::sregex_token_iterator(); ++literal)
    add_secret(name, literal->str(), is_credential);
  if (value.find('\n') != std::string::npos) {
    for (const std::string& line : split(value, '\n')) add_secret(name, line, is_credential);
  }
  if (boost::smatch match; boost::regex_search(value, match, url_password))
    add_secret(name, match.str(1), true);
}

void Redactor::add_secret(const std::string& name, std::string_view value, bool is_credential) {
  Secret secret{name, std::string(trim(value)), kMinSubstringLength};
  if (is_common_value(secret.value, is_credential)) return;
  if (is_credential) {
    secret.min_substring_length = std::min(kMinCredentialSubstringLength, secret.value.size());
  } else if (secret.value.starts_with('/')) {
    // Other paths share the parent directories of a path.
    secret.min_substring_length = std::string::npos;
  }
  // Form encoding writes a space as '+', so the two compare equal.
  std::ranges::replace(secret.value, '+', ' ');
  const auto is_duplicate = [&](const Secret& other) {
    return other.value == secret.value && other.min_substring_length <= secret.min_substring_length;
  };
  if (std::ranges::any_of(secrets_, is_duplicate)) return;
  for (std::size_t offset = 0; offset + kNgramLength <= secret.value.size(); ++offset) {
    positions_by_ngram_[secret.value.substr(offset, kNgramLength)].push_back(
        {secrets_.size(), offset});
  }
  secrets_.push_back(std::move(secret));
}

bool Redactor::should_redact(std::string_view text, const Match& match, const Secret& secret,
                             std::size_t secret_offset) {
  const std::size_t length = match.end - match.begin;
  if (length >= secret.min_substring_length) return true;
  if (length == secret.value.size()) {
    return length >= kMinInfixLength ||
           (is_word_boundary(text, match.begin) && is_word_boundary(text, match.end));
  }
  const std::string_view before = text.substr(0, match.begin);
  const std::string_view after = text.substr(match.end);
  if (secret_offset == 0) {
    const bool ends_line = after.empty() || after.starts_with('\n');
    return after.starts_with("...") || after.starts_with("…") ||
           (ends_line && match.end - (before.rfind('\n') + 1) >= kMinTruncatedLineLength);
  }
  const bool starts_line = before.empty() || before.ends_with('\n');
  return secret_offset + length == secret.value.size() && starts_line &&
         std::min(after.find('\n'), after.size()) + length >= kMinTruncatedLineLength;
}

std::vector<Redactor::Match> Redactor::find_matches(std::string text) const {
  std::ranges::replace(text, '+', ' ');
  std::vector<Match> matches;
  for (std::size_t begin = 0; begin + kNgramLength <= text.size(); ++begin) {
    const auto positions = positions_by_ngram_.find(text.substr(begin, kNgramLength));
    if (positions == positions_by_ngram_.end()) continue;
    for (const auto& [secret_index, offset] : positions->second) {
      const Secret& secret = secrets_[secret_index];
      // Skips the suffixes of a match that starts earlier.
      if (begin > 0 && offset > 0 && text[begin - 1] == secret.value[offset - 1]) continue;
      const std::string_view remainder = std::string_view(text).substr(begin);
      const std::size_t length =
          std::ranges::mismatch(remainder, std::string_view(secret.value).substr(offset)).in1 -
          remainder.begin();
      const Match match{begin, begin + length, secret_index};
      if (should_redact(text, match, secret, offset)) matches.push_back(match);
    }
  }
  return matches;
}

std::string Redactor::redact_text(std::string_view text) const {
  if (secrets_.empty() || text.empty()) return std::string(text);
  std::vector<Match> matches;
  for (const DecodedText& decoded : list_decodings(text)) {
    for (const auto& [begin, end, secret_index] : find_matches(decoded.text))
      matches.push_back({decoded.source_offsets[begin], decoded.source_offsets[end], secret_index});
  }
  // Overlapping matches are replaced as one, under the name of the first and longest.
  std::ranges::stable_sort(matches, [](const Match& a, const Match& b) {
    return a.begin != b.begin ? a.begin < b.begin : a.end > b.end;
  });
  std::string result;
  std::size_t offset = 0;
  for (const auto& [begin, end, secret_index] : matches) {
    if (begin >= offset) {
      result += text.substr(offset, begin - offset);
      result += "[redacted " + secrets_[secret_index].name + "]";
    }
    offset = std::max(offset, end);
  }
  return result.append(text.substr(offset));
}

}  // namespace lehr
