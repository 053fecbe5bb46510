// The JSON or YAML parameter file whose path a command receives as `{config}`.
#pragma once

#include <memory>

#include "base/field.h"
#include "base/files.h"

namespace lehr {

struct Document;

class ConfigFile {
 public:
  ConfigFile() = default;
  /// Parses the `config` key: absent, `json`, `yaml`, or the path of a template file in either
  /// format, relative to `working_directory`. Throws FieldError.
  ConfigFile(const Field& field, const fs::path& working_directory);

  /// Relative to the working directory; empty if there is no template.
  const std::string& get_template_path() const { return template_path_; }
  /// Whether format_contents() writes this parameter, which it always does without a template. A
  /// dot in the name denotes a nested key or a list index.
  bool has_key(const std::string& parameter) const;

  std::string get_file_name() const { return is_yaml_ ? "config.yaml" : "config.json"; }
  /// Returns the template, or an empty object, with the values of `params` filled in. Throws
  /// InputError if one parameter replaces the value that contains another.
  std::string format_contents(const Json& params) const;

 private:
  std::string template_path_;
  bool is_yaml_ = false;
  std::shared_ptr<const Document> template_;  // Null if there is no template.
};

}  // namespace lehr
