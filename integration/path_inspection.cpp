#include "integration/path_inspection.h"

#include "integration/study_loader.h"
#include "trainers/readers/sample_stream.h"
#include "trainers/setup/data_inspection.h"
#include "trainers/setup/study_inference.h"
#include "trainers/signals/recording_table.h"

namespace lehr {
namespace {

Json inspect_study_file(const fs::path& path) {
  const Study study = load_study_file(path, {}).study;
  if (study.program.kind != ProgramConfig::Kind::trainer)
    throw InputError(path.string() + " has no `trainer` section, so it has no recordings");
  const TrainerSpec spec =
      TrainerSpec::parse(Field(study.definition)["trainer"], study.working_directory);
  return inspect_dataset(
      spec.data, spec.resolve_settings(study.space.decode_point(study.space.get_start_point())));
}

fs::path resolve_data_path(const fs::path& path) {
  for (const char* name : {kStudyFileName, kRecordingTableName}) {
    if (fs::is_directory(path) && fs::exists(path / name)) return path / name;
  }
  return path;
}

}  // namespace

Json inspect_data_path(const fs::path& path, const RecordingOptions& options) {
  const fs::path resolved = resolve_data_path(path);
  if (contains({".yaml", ".yml"}, resolved.extension().string()))
    return inspect_study_file(resolved);
  if (is_recording_table(resolved)) return inspect_dataset({resolved}, std::nullopt);
  return inspect_files(
      fs::is_directory(resolved) ? list_recordings(resolved) : std::vector{resolved}, options);
}

}  // namespace lehr
