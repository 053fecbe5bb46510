// Typed, validated access to the values of a study file, with errors that name the key path.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace lehr {

/// Parses all of `text` as a decimal integer from -2^63 to 2^64 - 1. Returns null on failure.
Json parse_integer(std::string_view text);

/// A non-owning view of one JSON value and its key path; the JSON tree must outlive the view.
/// A missing key or a null value gives an absent field. The accessors throw FieldError if the value
/// has the wrong type or is out of range.
class Field {
 public:
  /// 2^53: a double represents every integer up to this magnitude exactly.
  static constexpr std::int64_t kMaxInteger = std::int64_t{1} << 53;

  explicit Field(const Json& value, std::string path = "");

  bool is_present() const { return !value_->is_null(); }
  const Json& get_json() const { return *value_; }
  /// Returns the key path, such as `space.kernels.start[0]`.
  const std::string& get_path() const { return path_; }

  /// Returns a member of a mapping. Every member of an absent field is absent.
  Field operator[](const std::string& key) const;
  /// Returns the keys of a mapping in file order; none if the field is absent.
  StringList get_keys() const;
  /// Throws FieldError, with a spelling suggestion, for a key that is not in `allowed_keys`.
  void check_keys(const StringList& allowed_keys) const;
  /// Returns the items of a list. An absent field has none, and any other value is one item.
  std::vector<Field> get_items() const;

  /// Accepts a number, or a string that contains a finite number.
  double as_double() const;
  /// Accepts an integer in [low, high], and returns it exactly.
  std::int64_t as_integer(std::int64_t low = -kMaxInteger, std::int64_t high = kMaxInteger) const;
  /// Accepts true/false, yes/no and on/off. Returns `default_value` if the field is absent.
  bool as_bool(bool default_value) const;
  /// Accepts any scalar and returns it as text.
  std::string as_string() const;
  /// Returns the index of the value in `names`. An exact match takes precedence over a
  /// case-insensitive one.
  std::size_t as_enum_index(const StringList& names) const;

  /// Throws FieldError with this field's path.
  [[noreturn]] void throw_error(const std::string& message) const;

 private:
  [[noreturn]] void throw_type_error(const std::string& expected) const;

  const Json* value_;
  std::string path_;
};

}  // namespace lehr
