#include "integration/study_results.h"

#include "studies/analysis/json_records.h"
#include "studies/store/study_model.h"
#include "trainers/spec/split.h"

namespace lehr {

Json make_best_summary(StudyReader& reader) {
  Json best = make_best_record(reader);
  if (!best.contains("test")) return best;
  best["split"] = Split::parse(Field(reader.read_study().definition)["trainer"]["data"]["split"])
                      .format_description();
  return best;
}

fs::path resolve_model_path(const fs::path& path) {
  if (!fs::is_directory(path)) return path;
  check_study_model(path);
  if (fs::exists(get_model_path(path))) return get_model_path(path);
  throw InputError(path.string() +
                   " contains no model; a study with a `trainer` section saves one when it ends");
}

}  // namespace lehr
