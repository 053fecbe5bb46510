#include "trainers/setup/study_inference.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "trainers/setup/split_selection.h"
#include "trainers/signals/recording_table.h"
#include "trainers/spec/split.h"

namespace lehr {
namespace {

constexpr const char* kStudyTemplate =
    R"(# Selects and tunes a classifier for these recordings, and tests it on held-out data.
name: {}
budget: {{time: 2m}}    # the first trial finishes within seconds
trainer:
  model: auto          # or linear, svm, bp, wpt_cnn, wdcnn, capsule
  data:
    recordings: recordings.csv
    # {}
    split: {}
)";

long count_empty_cells(const std::vector<RecordingRow>& rows, const std::string& column) {
  return std::ranges::count_if(rows, [&](const RecordingRow& row) {
    return !row.contains(column) || row.at(column).empty();
  });
}

void check_columns(const std::vector<RecordingRow>& rows, InferenceNotes& notes) {
  std::set<std::string> labels;
  for (const RecordingRow& row : rows) labels.insert(row.contains("label") ? row.at("label") : "");
  labels.erase("");
  if (!labels.empty()) {
    notes.inferred.push_back(
        fmt::format("{} classes: {:.300}", labels.size(), join({labels.begin(), labels.end()})));
  }
  if (const long count = count_empty_cells(rows, "label"); count > 0 || labels.size() < 2) {
    notes.missing.push_back(
        fmt::format("label: fill it in for {}; it cannot be inferred from the paths",
                    format_count(count > 0 ? count : std::ssize(rows), "file")));
  }
  if (const long count = count_empty_cells(rows, "sample_rate"); count > 0) {
    notes.missing.push_back(
        fmt::format("sample_rate: fill it in, in Hz, for {}; or delete recordings.csv and "
                    "study.yaml and pass --sample-rate",
                    format_count(count, "file")));
  }
  if (const long count = count_empty_cells(rows, "rpm"); count > 0 && count < std::ssize(rows)) {
    notes.missing.push_back(
        fmt::format("rpm: fill it in for {}, or delete the column", format_count(count, "file")));
  }
}

}  // namespace

InferredStudy infer_study(const fs::path& directory, const RecordingOptions& options) {
  InferredStudy study;
  const fs::path table_path = directory / kRecordingTableName;
  const bool has_table = fs::exists(table_path);
  if (has_table) {
    std::ranges::transform(read_recording_table(table_path), std::back_inserter(study.rows),
                           &Recording::cells);
  } else {
    study.rows = scan_directory(directory, options, study.notes);
  }
  check_columns(study.rows, study.notes);
  study.split = select_split(study.rows, !has_table);
  study.has_rpm = count_empty_cells(study.rows, "rpm") < std::ssize(study.rows);
  return study;
}

std::string format_study_file(const fs::path& directory, const Json& split) {
  const std::string name =
      sanitize_text(fs::canonical(directory).filename().string()).substr(0, 100);
  StringList entries;
  for (const auto& [key, value] : split.items())
    entries.push_back(fmt::format("{}: {}", key, dump_json(value)));
  return fmt::format(kStudyTemplate, dump_json(name.empty() ? "bearings" : name),
                     sanitize_text(Split::parse(Field(split)).format_description()),
                     "{" + join(entries) + "}");
}

}  // namespace lehr
