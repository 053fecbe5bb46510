#include "studies/store/warm_start.h"

#include <algorithm>

#include "studies/store/study_reader.h"

namespace lehr {
namespace {

constexpr std::size_t kMaxPointCount = 3;

/// Returns the parameters of `trial` in the space of `study`, unless they are invalid there or have
/// no name in common with it.
std::optional<Json> convert_warm_start_params(const Study& study, const Trial& trial) {
  if (study.is_dynamic) return trial.params.empty() ? std::nullopt : std::optional(trial.params);
  const std::optional<Point> point = study.space.encode_with_defaults(trial.params);
  if (!point || study.space.find_violation(*point)) return std::nullopt;
  const Json params = study.space.decode_point(*point);
  const bool has_shared_parameter =
      std::ranges::any_of(Field(params).get_keys(),
                          [&](const std::string& name) { return trial.params.contains(name); });
  return has_shared_parameter ? std::optional(params) : std::nullopt;
}

}  // namespace

std::vector<Json> select_warm_start_points(const Study& study) {
  const fs::path& directory = study.warm_start_directory;
  if (directory.empty()) return {};
  if (!StudyReader::study_exists(directory))
    throw FieldError("warm_start", "no study found in " + directory.string());

  std::vector<Json> points;
  for (const Trial& trial : StudyReader(directory).read_best_trials(-1)) {
    const std::optional<Json> params = convert_warm_start_params(study, trial);
    if (params && std::ranges::count(points, *params) == 0) points.push_back(*params);
    if (points.size() == kMaxPointCount) break;
  }
  if (points.empty()) {
    throw FieldError("warm_start",
                     directory.string() + " has no complete trial within this search space");
  }
  return points;
}

}  // namespace lehr
