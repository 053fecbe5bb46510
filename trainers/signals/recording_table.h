// Parses the recording table (recordings.csv), which has one row per recording.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/text.h"

namespace lehr {

struct Recording {
  std::string location;  ///< For error messages, such as "recordings.csv:7".
  std::string file;      ///< As written in the table, with forward slashes.
  fs::path path;
  StringList channels;  ///< Empty selects the file's only signal.
  double sample_rate = 0;
  std::map<std::string, std::string> cells;  ///< Keyed by normalize_column_key().

  /// Returns the `recording` cell, which distinguishes several recordings in one file, or "".
  std::string get_recording_id() const {
    return cells.contains("recording") ? cells.at("recording") : "";
  }
};

/// Folds the case of a column name, and replaces spaces and hyphens with underscores.
std::string normalize_column_key(std::string_view name);

/// Splits a `channels` cell such as "DE + FE" into channel names or column numbers.
StringList split_channels(std::string_view cell);

/// Detects the separator (comma, semicolon, tab or pipe) and skips rows above the header. Throws
/// InputError if the table is invalid or has no recordings.
std::vector<Recording> read_recording_table(const fs::path& path);

/// Whether `path` is a text file with a recording table's header, as opposed to a recording.
bool is_recording_table(const fs::path& path);

}  // namespace lehr
