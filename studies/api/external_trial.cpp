#include "studies/api/external_trial.h"

#include <fmt/format.h>

#include "studies/backend/outcome.h"
#include "studies/backend/step_objective.h"

namespace lehr {
namespace {

/// Returns an empty object if `field` is absent.
Json copy_object(const Field& field) {
  return field.get_keys().empty() ? Json::object() : field.get_json();
}

Outcome make_external_outcome(const Study& study, const Field& record, const Json& metrics) {
  const Field state = record["state"];
  const std::size_t state_index =
      state.is_present() ? state.as_enum_index({"complete", "pruned", "failed"}) : 0;
  if (state_index == 0) return make_outcome(study, metrics);
  if (state_index == 1) {
    // With its last value as the forecast, the search treats the trial as poor instead of failed.
    const std::optional<double> value = study.get_primary_objective().extract_value(metrics);
    return {.state = RunState::pruned, .value = value, .metrics = metrics, .forecast = value};
  }
  return {.state = RunState::failed,
          .metrics = metrics,
          .message = record["message"].is_present() ? record["message"].as_string() : "",
          .code = OutcomeCode::caller_failed};
}

}  // namespace

ExternalTrial parse_external_trial(const Study& study, const Field& record) {
  record.check_keys({"params", "distributions", "metrics", "state", "steps", "user_attrs",
                     "seconds", "start_time", "message"});
  ExternalTrial external{.trial = {.params = copy_object(record["params"])}};
  if (study.is_dynamic) external.trial.distributions = copy_object(record["distributions"]);
  Json metrics = Json::object();
  StepObjective step_objective(study);
  for (const Field& step : record["steps"].get_items()) {
    const Json step_metrics = normalize_metrics(study, step["metrics"].get_json());
    external.steps.push_back(
        {step["step"].as_integer(), step_objective.extract_value(step_metrics), step_metrics});
    metrics.update(step_metrics);
  }
  if (record["metrics"].is_present())
    metrics.update(normalize_metrics(study, record["metrics"].get_json()));
  Run& run = external.trial.run;
  run.outcome = make_external_outcome(study, record, metrics);
  if (!record["user_attrs"].get_keys().empty()) run.user_attrs = record["user_attrs"].get_json();
  if (record["seconds"].is_present()) run.duration_seconds = record["seconds"].as_double();
  if (run.duration_seconds < 0)
    record["seconds"].throw_error(fmt::format("is {}, but must be >= 0", run.duration_seconds));
  if (record["start_time"].is_present()) external.start_time = record["start_time"].as_double();
  return external;
}

}  // namespace lehr
