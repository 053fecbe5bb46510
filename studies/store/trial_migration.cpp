#include "studies/store/trial_migration.h"

#include <fmt/format.h>

#include <utility>

#include "studies/backend/trial_backend.h"

namespace lehr {
namespace {

/// Returns the trial's parameters, plus each added parameter whose value the backend can resolve.
Json backfill_parameters(const Trial& trial, const Field& stored, const Study& study) {
  Json params = trial.params;
  const std::optional<Json> settings =
      study.backend->resolve_settings(stored.get_json(), trial.params);
  if (!settings) return params;
  for (const std::string& name : Field(study.definition)["space"].get_keys()) {
    if (!stored["space"][name].is_present() && settings->contains(name))
      params.emplace(name, Json((*settings)[name]));
  }
  return params;
}

}  // namespace

StudyChange::TrialUpdate migrate_trial(const Trial& trial, const Field& stored,
                                       const Study& study) {
  const Json params = backfill_parameters(trial, stored, study);
  const auto exclude_trial = [&](ExclusionCode code, std::string message) {
    return StudyChange::TrialUpdate{trial.get_number(), params,
                                    Exclusion{code, std::move(message)}};
  };
  const Field space = Field(study.definition)["space"];
  Json known_params = params;
  for (const std::string& name : space.get_keys()) {
    if (space[name].get_json().contains("was"))
      known_params.emplace(name, Json(space[name]["was"].get_json()));
  }
  const std::optional<Point> point = study.space.encode_with_defaults(known_params);
  if (!point || study.space.find_violation(*point))
    return exclude_trial(ExclusionCode::outside_space, "the point is outside the search space");

  const Json migrated_params = study.space.decode_point(*point);
  for (const std::string& name : Field(migrated_params).get_keys()) {
    if (known_params.contains(name)) continue;
    return exclude_trial(ExclusionCode::missing_parameter,
                         fmt::format("the value of parameter {} is unknown", name));
  }
  for (const auto& [name, value] : trial.params.items()) {
    if (migrated_params.contains(name)) continue;
    const std::optional<Json> settings =
        study.backend->resolve_settings(study.definition, migrated_params);
    const Json fixed_value =
        settings ? settings->value(name, Json()) : stored["space"][name]["was"].get_json();
    if (fixed_value == value) continue;
    return exclude_trial(ExclusionCode::removed_parameter,
                         fmt::format("the removed parameter {} had a different value", name));
  }
  return {trial.get_number(), migrated_params};
}

}  // namespace lehr
