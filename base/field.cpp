#include "base/field.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

namespace lehr {
namespace {

/// Returns a JSON number, or the finite number that a JSON string contains.
std::optional<double> to_number(const Json& value) {
  if (value.is_number()) return value.get<double>();
  const auto parsed = value.is_string() ? parse_number(value.get<std::string>()) : std::nullopt;
  return parsed && std::isfinite(*parsed) ? parsed : std::nullopt;
}

template <typename Integer>
Json parse_exact_integer(std::string_view text) {
  Integer value = 0;
  const char* begin = std::to_address(text.begin());
  const auto [end, error] = std::from_chars(begin, begin + text.size(), value);
  return error == std::errc() && end == begin + text.size() ? Json(value) : Json();
}

/// Describes a value for an error message. The values of `env` may be secrets, and are omitted.
std::string describe_field_value(const Json& value, const std::string& path) {
  const std::string text = dump_json(value);
  const bool may_be_secret = path.substr(0, path.find_first_of(".[")) == "env" ||
                             (value.is_structured() && text.find(R"("env")") != std::string::npos);
  if (!may_be_secret) return fmt::format("{:.60}", text);
  if (value.is_object()) return "a mapping";
  return value.is_array() ? "a list" : "a single value";
}

}  // namespace

Json parse_integer(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const Json value = parse_exact_integer<std::int64_t>(text);
  return value.is_null() ? parse_exact_integer<std::uint64_t>(text) : value;
}

Field::Field(const Json& value, std::string path) : value_(&value), path_(std::move(path)) {}

Field Field::operator[](const std::string& key) const {
  static const Json absent;
  if (is_present() && !value_->is_object()) {
    throw_type_error("a mapping, such as {" + key + ": ...}");
  }
  const auto found = value_->find(key);
  return Field(found == value_->end() ? absent : *found, path_.empty() ? key : path_ + "." + key);
}

StringList Field::get_keys() const {
  if (!is_present()) return {};
  if (!value_->is_object()) throw_type_error("a mapping of keys to values");
  StringList keys;
  for (const auto& item : value_->items()) keys.push_back(item.key());
  return keys;
}

void Field::check_keys(const StringList& allowed_keys) const {
  for (const std::string& key : get_keys()) {
    if (!contains(allowed_keys, key)) {
      (*this)[key].throw_error("unknown key" + format_suggestion(key, allowed_keys));
    }
  }
}

std::vector<Field> Field::get_items() const {
  if (!is_present()) return {};
  if (!value_->is_array()) return {*this};
  std::vector<Field> fields;
  for (const Json& item : *value_) {
    fields.emplace_back(item, fmt::format("{}[{}]", path_, fields.size()));
  }
  return fields;
}

double Field::as_double() const {
  const std::optional<double> number = to_number(*value_);
  if (!number) throw_type_error("a number");
  return *number;
}

std::int64_t Field::as_integer(std::int64_t low, std::int64_t high) const {
  const std::optional<double> number = to_number(*value_);
  if (!number || *number != std::floor(*number)) throw_type_error("an integer");
  const Json integer = value_->is_string() ? parse_integer(value_->get<std::string>()) : *value_;
  const auto check_range = [&](auto value) {
    if (std::cmp_less(value, low)) throw_type_error(fmt::format("at least {}", low));
    if (std::cmp_greater(value, high)) throw_type_error(fmt::format("at most {}", high));
    return static_cast<std::int64_t>(value);
  };
  if (integer.is_number_unsigned()) return check_range(integer.get<std::uint64_t>());
  if (integer.is_number_integer()) return check_range(integer.get<std::int64_t>());
  if (*number <= -0x1p63) throw_type_error(fmt::format("at least {}", low));
  if (*number >= 0x1p63) throw_type_error(fmt::format("at most {}", high));
  return check_range(static_cast<std::int64_t>(*number));
}

bool Field::as_bool(bool default_value) const {
  if (!is_present()) return default_value;
  const std::string text = fold_case(to_display_string(*value_));
  if (!contains({"true", "yes", "on", "false", "no", "off"}, text)) {
    throw_type_error("true or false");
  }
  return contains({"true", "yes", "on"}, text);
}

std::string Field::as_string() const {
  if (!is_present() || value_->is_structured()) throw_type_error("a single value");
  return to_display_string(*value_);
}

std::size_t Field::as_enum_index(const StringList& names) const {
  if (!is_present()) throw_type_error("one of " + join(names));
  const std::string text = as_string();
  auto found = std::ranges::find(names, text);
  if (found == names.end()) found = std::ranges::find(names, fold_case(text), fold_case);
  if (found == names.end()) {
    throw_error(fmt::format("unknown value '{}'{}", text, format_suggestion(text, names)));
  }
  return found - names.begin();
}

void Field::throw_error(const std::string& message) const { throw FieldError(path_, message); }

void Field::throw_type_error(const std::string& expected) const {
  if (!is_present()) throw_error("is missing; it must be " + expected);
  throw_error(fmt::format("is {}, but must be {}", describe_field_value(*value_, path_), expected));
}

}  // namespace lehr
