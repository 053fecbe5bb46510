#include "trainers/setup/table_inference.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "trainers/readers/sample_stream.h"
#include "trainers/signals/csv.h"

namespace lehr {
namespace {

/// Returns the `channels` cell of `files[index]`, which is empty if no file has several signals.
std::string select_channels(const std::vector<FileMetadata>& files, std::size_t index,
                            InferenceNotes& notes) {
  const StringList& signals = files[index].signal_channels;
  const bool are_single_channel = std::ranges::all_of(
      files, [](const FileMetadata& file) { return file.signal_channels.size() <= 1; });
  if (are_single_channel || signals.empty()) return "";
  const bool have_same_channels = std::ranges::all_of(
      files, [&](const FileMetadata& file) { return file.signal_channels == signals; });
  if (index == 0) {
    notes.inferred.push_back(
        have_same_channels
            ? "channels: all signals in the files, " + join(signals, "+")
            : fmt::format("channels: the first signal of each file, because the files have "
                          "different signals; for example {} of {:.200}",
                          signals[0], join(signals)));
  }
  return have_same_channels ? join(signals, "+") : signals[0];
}

/// Sets `column` in each row that lacks it: to the file's `member`, or else to `default_value`.
void fill_column(std::vector<RecordingRow>& rows, const std::vector<FileMetadata>& files,
                 const char* column, std::optional<double> FileMetadata::* member,
                 std::optional<double> default_value, InferenceNotes& notes) {
  long metadata_count = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::optional<double> value = files[i].*member ? files[i].*member : default_value;
    if (!value || rows[i].contains(column)) continue;
    rows[i][column] = fmt::format("{:.6g}", *value);
    metadata_count += files[i].*member ? 1 : 0;
  }
  if (metadata_count > 0) {
    notes.inferred.push_back(
        fmt::format("{}: from the metadata of {}", column, format_count(metadata_count, "file")));
  }
}

}  // namespace

std::vector<RecordingRow> scan_directory(const fs::path& directory, const RecordingOptions& options,
                                         InferenceNotes& notes) {
  std::vector<fs::path> paths;
  std::vector<FileMetadata> files;
  for (const fs::path& path : list_recordings(directory)) {
    try {
      files.push_back(SampleStream(path).get_metadata());
      paths.push_back(path.lexically_relative(directory));
    } catch (const InputError& error) {
      notes.missing.push_back(fmt::format("skipped: {}", error.what()));
    }
  }
  if (paths.empty()) throw InputError(join(notes.missing, "\n"));
  std::vector<RecordingRow> rows = infer_from_paths(paths, notes.inferred);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    // The prefix keeps a spreadsheet from parsing the cell as a formula, and lehr as a comment.
    rows[i]["file"] =
        (paths[i].string().find_first_of("=+-@# ") == 0 ? "./" : "") + paths[i].string();
    const std::string channels =
        options.channels ? *options.channels : select_channels(files, i, notes);
    if (!channels.empty()) rows[i]["channels"] = channels;
  }
  fill_column(rows, files, "sample_rate", &FileMetadata::sample_rate, options.sample_rate, notes);
  fill_column(rows, files, "rpm", &FileMetadata::rpm, options.rpm, notes);
  return rows;
}

std::string format_recording_table(const std::vector<RecordingRow>& rows) {
  StringList columns{"file", "label", "sample_rate"};
  for (const RecordingRow& row : rows) {
    for (const auto& [column, cell] : row) {
      if (!contains(columns, column)) columns.push_back(column);
    }
  }
  std::string text = join(columns, ",") + '\n';
  for (RecordingRow row : rows) {
    StringList cells;
    for (const std::string& column : columns) cells.push_back(format_csv_cell(row[column]));
    text += join(cells, ",") + '\n';
  }
  return text;
}

}  // namespace lehr
