// Exception types. The type determines how a failure is reported and which exit code is used.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace lehr {

/// Invalid user input: a study file, a recording or an argument. The executables exit with code 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A failure that is unrelated to a trial's parameters. It aborts the study instead of failing the
/// trial.
class FatalError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Invalid input at a key path of the study file, such as `space.epochs.low`. what() returns
/// "PATH: MESSAGE"; the code that loaded the file prepends the file name and line number.
class FieldError : public InputError {
 public:
  FieldError(std::string path, const std::string& message)
      : InputError(path.empty() ? message : path + ": " + message), path_(std::move(path)) {}

  const std::string& get_path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace lehr
