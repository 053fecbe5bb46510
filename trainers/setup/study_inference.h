// `lehr init` as a function: infers recordings.csv and study.yaml for a directory of recordings.
#pragma once

#include "base/json.h"
#include "trainers/setup/table_inference.h"

namespace lehr {

inline constexpr const char* kRecordingTableName = "recordings.csv";
inline constexpr const char* kStudyFileName = "study.yaml";

struct InferredStudy {
  std::vector<RecordingRow> rows;
  Json split;  ///< The `trainer.data.split` section.
  InferenceNotes notes;
  bool has_rpm = false;  ///< Whether any row has a shaft speed.
};

/// Reads the rows from the recordings.csv in `directory` if it exists, and otherwise infers them
/// with scan_directory(). Writes nothing. Throws InputError if there are no usable recordings.
InferredStudy infer_study(const fs::path& directory, const RecordingOptions& options);

/// Returns the contents of a study.yaml that is named after `directory`, which must exist.
std::string format_study_file(const fs::path& directory, const Json& split);

}  // namespace lehr
