#include "tools/cli/init.h"

#include <fmt/format.h>

#include "tools/cli/output.h"
#include "trainers/setup/study_inference.h"
#include "trainers/spec/split.h"

namespace lehr {
namespace {

/// Prints `label` on the first line only.
void print_entries(std::string_view label, const StringList& lines) {
  for (std::size_t i = 0; i < lines.size(); ++i) print_entry(i == 0 ? label : "", lines[i]);
}

}  // namespace

void execute_init(const fs::path& directory, const RecordingOptions& options) {
  if (!fs::is_directory(directory)) throw InputError(directory.string() + " is not a directory");
  const fs::path table_path = directory / kRecordingTableName;
  const fs::path study_path = directory / kStudyFileName;
  const bool has_table = fs::exists(table_path);
  const bool has_study = fs::exists(study_path);
  if (has_table && has_study) {
    throw InputError(fmt::format("{} and {} already exist; delete one to regenerate it",
                                 table_path.string(), study_path.string()));
  }

  InferredStudy study = infer_study(directory, options);
  auto& [inferred, missing] = study.notes;
  if (!has_table) replace_file_atomically(table_path, format_recording_table(study.rows));
  if (!has_study) {
    replace_file_atomically(study_path, format_study_file(directory, study.split));
    inferred.push_back("split " + Split::parse(Field(study.split)).format_description());
  }

  print_line(fmt::format("{} {}, with {}", has_table ? "kept" : "wrote", table_path.string(),
                         format_count(std::ssize(study.rows), "recording")));
  print_line(fmt::format("{} {}", has_study ? "kept" : "wrote", study_path.string()));
  print_entries("inferred", inferred);
  print_entries("missing", missing);
  if (!study.has_rpm) {
    print_entry("optional",
                "a column rpm with the shaft speed enables models that generalize to other "
                "bearings");
  }
  print_line(fmt::format("{}: lehr run {}", missing.empty() ? "next" : "after fixing these",
                         quote_shell_argument(study_path)));
}

}  // namespace lehr
