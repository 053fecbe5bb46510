// Redactor: removes the values of a study's `env` section from text that a program produced.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/json.h"

namespace lehr {

/// Replaces each value with `[redacted NAME]`, also where it is backslash-escaped, percent-encoded
/// or truncated. docs/report.md lists the values that are exempt, such as `1` and `cuda`.
class Redactor {
 public:
  Redactor() = default;
  /// Adds the `env` section of `definition`; see Study::definition.
  explicit Redactor(const Json& definition);

  /// The text that a placeholder in `value` expands to is not redacted.
  void add_variable(const std::string& name, const std::string& value);

  std::string redact_text(std::string_view text) const;

 private:
  struct Secret {
    std::string name;
    std::string value;
    std::size_t min_substring_length = 0;  ///< A substring of this length is redacted anywhere.
  };

  struct SecretPosition {
    std::size_t secret_index = 0;
    std::size_t offset = 0;
  };

  struct Match {
    std::size_t begin = 0;
    std::size_t end = 0;
    std::size_t secret_index = 0;
  };

  void add_secret(const std::string& name, std::string_view value, bool is_credential);
  std::vector<Match> find_matches(std::string text) const;
  static bool should_redact(std::string_view text, const Match& match, const Secret& secret,
                            std::size_t secret_offset);

  std::vector<Secret> secrets_;
  std::unordered_map<std::string, std::vector<SecretPosition>> positions_by_ngram_;
};

}  // namespace lehr
