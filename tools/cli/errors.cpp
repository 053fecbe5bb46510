#include "tools/cli/errors.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "studies/store/study_change.h"
#include "tools/cli/output.h"

namespace lehr {
namespace {

struct ErrorInfo {
  const char* code;
  int exit_code;
  std::string hint;
};

ErrorInfo classify_error(const std::exception& error) {
  if (const auto* incompatible = dynamic_cast<const IncompatibleStudyError*>(&error)) {
    std::string hint = fmt::format(
        "Revert the change, or start a new study from its best trials: lehr branch {} STUDY.yaml",
        quote_shell_argument(incompatible->get_directory()));
    if (incompatible->is_program_change_only())
      hint += "\nIf the change does not affect results, add --same-program.";
    return {"incompatible_study", kExitInvalidInput, hint};
  }
  if (dynamic_cast<const UsageError*>(&error) != nullptr)
    return {"invalid_input", kExitInvalidInput, "Run with --help for more information."};
  if (dynamic_cast<const InputError*>(&error) != nullptr)
    return {"invalid_input", kExitInvalidInput, ""};
  const auto* command_error = dynamic_cast<const CommandError*>(&error);
  return {"error", kExitFailure, command_error != nullptr ? command_error->get_hint() : ""};
}

}  // namespace

void ErrorReporter::set_error_fd(int fd) {
  if (fcntl(fd, F_SETFD, fd > STDERR_FILENO ? FD_CLOEXEC : 0) != 0)
    throw InputError(fmt::format("--error-fd: {} is not an open file descriptor", fd));
  error_fd_ = fd;
}

int ErrorReporter::report_error(const std::exception& error) const {
  const auto [code, exit_code, hint] = classify_error(error);
  // If both streams go to one file, the error must follow the results.
  std::ignore = std::fflush(stdout);
  // An input error starts with its own location.
  print_line(std::string(exit_code == kExitFailure ? "lehr: " : "") + error.what(), stderr);
  if (error_fd_) {
    const std::string line = dump_json({{"code", code}, {"message", error.what()}});
    std::ignore = dprintf(*error_fd_, "%s\n", line.c_str());
  } else if (!hint.empty()) {
    print_line(hint, stderr);
  }
  return exit_code;
}

}  // namespace lehr
