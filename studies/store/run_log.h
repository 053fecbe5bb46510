// RunLog: writes a run's stdout and stderr to its log file; and functions that read a log's tail.
#pragma once

#include <fstream>
#include <string>
#include <string_view>

#include "base/files.h"
#include "base/text.h"
#include "studies/store/redactor.h"

namespace lehr {

/// The file and its directory are created at the first output, so silent runs create neither.
/// Output beyond 8 MiB is dropped, except for its last 16 to 32 KiB, which close() appends.
/// Each method that writes throws std::system_error if the write fails.
class RunLog {
 public:
  /// Closes the current log. If `path` exists, new output is appended after a separator line.
  void open(const fs::path& path);
  void close();
  void append(std::string_view text);

  /// Returns the last non-blank line of this run's output, truncated to 300 bytes. For a failed
  /// program this is usually its error message.
  std::string get_last_line() const;

 private:
  fs::path path_;
  std::ofstream file_;
  std::size_t output_bytes_ = 0;    // Of this run, including dropped output.
  std::size_t capacity_bytes_ = 0;  // The size limit minus the file's initial size.
  std::string tail_;
};

/// Returns the last 20 lines of the log, each redacted and then truncated to 500 characters, or
/// none if the file does not exist.
StringList read_last_lines(const fs::path& path, const Redactor& redactor);
/// Formats read_last_lines() for appending to an error message: a blank line, a heading and the
/// indented lines. Returns an empty string if there are no lines.
std::string format_log_tail(const fs::path& path, const Redactor& redactor);

}  // namespace lehr
