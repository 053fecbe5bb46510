// Matchers, factories and a temporary directory for the C++ tests.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "base/files.h"
#include "search_spaces/space_parser.h"

namespace lehr {

/// Matches a callable that throws an InputError whose message contains `text`.
inline auto throws_input_error(const std::string& text) {
  return testing::ThrowsMessage<InputError>(testing::HasSubstr(text));
}

/// Unwraps an optional. Throws std::logic_error, which fails the test, if it is empty.
template <typename T>
T get_or_throw(std::optional<T> value) {
  if (!value) throw std::logic_error("get_or_throw: the optional is empty");
  return std::move(*value);
}

/// Parses a space from the JSON text of its `space` and `constraints` sections.
inline Space make_space(const std::string& parameters, const std::string& constraints = "null") {
  return parse_space(Field(Json::parse(parameters), "space"),
                     Field(Json::parse(constraints), "constraints"));
}

/// A unique temporary directory that the destructor removes recursively.
class TemporaryDirectory {
 public:
  TemporaryDirectory() {
    std::string name = (fs::temp_directory_path() / "lehr-test-XXXXXX").string();
    path_ = mkdtemp(name.data());
  }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() {
    std::error_code ignored_error;
    fs::remove_all(path_, ignored_error);
  }

  const fs::path& get_path() const { return path_; }

  /// Writes a file in the directory and returns its path.
  fs::path write_file(const std::string& name, const std::string& bytes) const {
    std::ofstream(path_ / name, std::ios::binary) << bytes;
    return path_ / name;
  }

 private:
  fs::path path_;
};

}  // namespace lehr
