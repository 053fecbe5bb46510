// Exit codes, and the reporting of errors to the user and to a parent process.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "base/error.h"

namespace lehr {

inline constexpr int kExitSuccess = 0;
inline constexpr int kExitFailure = 1;
inline constexpr int kExitInvalidInput = 2;
inline constexpr int kExitInterrupted = 130;

/// A failure with a hint that applies only on the command line, such as the next command to run.
class CommandError : public std::runtime_error {
 public:
  explicit CommandError(const std::string& message, std::string hint = "")
      : std::runtime_error(message), hint_(std::move(hint)) {}

  const std::string& get_hint() const { return hint_; }

 private:
  std::string hint_;
};

/// Invalid command-line arguments.
class UsageError : public InputError {
 public:
  using InputError::InputError;
};

class ErrorReporter {
 public:
  /// Implements `--error-fd`: each error is also written to `fd` as one line of JSON, {"code":
  /// "incompatible_study" | "invalid_input" | "error", "message": text}, and command-line hints are
  /// omitted. Child processes do not inherit `fd`. Throws InputError if it is not open.
  void set_error_fd(int fd);

  /// Prints `error` to stderr, writes it to the error descriptor, and returns the exit code.
  int report_error(const std::exception& error) const;

 private:
  std::optional<int> error_fd_;
};

}  // namespace lehr
