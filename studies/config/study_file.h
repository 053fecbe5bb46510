// Loads a YAML study file into a JSON tree, applies command-line overrides, and tracks the source
// location of every value for error messages.
#pragma once

#include <map>
#include <string>

#include "base/error.h"
#include "base/files.h"
#include "base/json.h"

namespace lehr {

inline constexpr std::uintmax_t kMaxStudyFileBytes = 1 << 20;

/// Where a value of a study was specified.
struct SourceLocation {
  std::string origin;        ///< The name of the file, or of the option that set the value.
  int line = 0;              ///< Counts from 1; 0 if there is no line.
  bool is_override = false;  ///< Whether the value comes from StudyFile::apply_override().
};

/// Unquoted `true`, `false` and decimal numbers (including `1e-3`) become booleans and numbers.
/// Integers are exact from -2^63 to 2^64 - 1.
/// Everything else is a string: `no`, `007`, quoted scalars, the study's name, and the settings of
/// the program, such as its arguments.
class StudyFile {
 public:
  /// Throws InputError on invalid YAML, on a duplicate key, or if a size limit is exceeded.
  explicit StudyFile(const fs::path& path);
  /// Like the constructor, for YAML text. Errors report `name` as the file name.
  static StudyFile from_text(std::string name, std::string text);
  /// Wraps an existing tree. Errors report `name` as the file name, without a line.
  StudyFile(std::string name, Json tree) : name_(std::move(name)), tree_(std::move(tree)) {}

  /// Applies `key.path=value`, where the value is YAML and null removes the key; see
  /// merge_override(). Errors in the value report `origin` as its location. Throws InputError if
  /// `assignment` is malformed.
  void apply_override(const std::string& assignment, const std::string& origin);

  /// Returns the original text, without overrides.
  const std::string& get_text() const { return text_; }
  const Json& get_tree() const { return tree_; }
  /// Returns the location of `key_path` (such as `space.x.values[2]`) or else of its nearest
  /// ancestor that has one.
  SourceLocation get_location(std::string key_path) const;
  bool is_overridden(const std::string& key_path) const {
    return get_location(key_path).is_override;
  }
  /// Returns the error's message prefixed with its location, such as "study.yaml:9: ".
  std::string format_error(const FieldError& error) const;

 private:
  std::string name_;
  std::string text_;
  Json tree_;
  std::map<std::string, SourceLocation> locations_;  // By key path.
};

}  // namespace lehr
