#include "studies/analysis/json_records.h"

#include "studies/analysis/confidence_interval.h"

namespace lehr {
namespace {

/// `Reason` is StopReason or Exclusion.
template <typename Reason>
Json get_code_or_null(const std::optional<Reason>& reason) {
  return reason ? Json(get_enum_name(reason->code)) : Json();
}

template <typename Reason>
Json get_message_or_null(const std::optional<Reason>& reason) {
  return reason ? Json(reason->message) : Json();
}

Json get_code_or_null(const Outcome& outcome) {
  return outcome.code == OutcomeCode::none ? Json() : Json(get_enum_name(outcome.code));
}

Json get_user_attrs(const Run& run) {
  return run.user_attrs.is_null() ? Json::object() : run.user_attrs;
}

/// Omits `outcome_code` and `user_attrs`, which come later in a trial's record.
Json make_run_fields(const Run& run) {
  const Outcome& outcome = run.outcome;
  return {{"state", get_enum_name(outcome.state)},
          {"value", to_json_or_null(outcome.value)},
          {"metrics", outcome.metrics},
          {"seed", run.seed},
          {"worker", run.worker_index},
          {"started", run.start_seconds},
          {"seconds", run.duration_seconds},
          {"breaks_limit", outcome.violates_limit},
          {"forecast", to_json_or_null(outcome.forecast)},
          {"message", outcome.message.empty() ? Json() : Json(outcome.message)}};
}

/// Returns the selection that ended the study. A selection made before the study was extended is
/// outdated until the study runs to its end again, which a Tuner that was closed early has not.
const SelectedRun* find_final_selection(const std::vector<SelectedRun>& selected_runs,
                                        const std::optional<StopReason>& stop_reason) {
  const bool is_final = stop_reason && stop_reason->code != StopCode::caller_closed;
  return is_final && !selected_runs.empty() ? &selected_runs.back() : nullptr;
}

const char* get_selection_method(const SelectedRun* selected) {
  if (selected == nullptr) return "value";
  if (selected->estimate) return "posterior_mean";
  return selected->run.repeat > 0 ? "repeats" : "value";
}

}  // namespace

Json to_json(const Run& run) {
  Json record = make_run_fields(run);
  record["outcome_code"] = get_code_or_null(run.outcome);
  record["user_attrs"] = get_user_attrs(run);
  return record;
}

Json to_json(const Trial& trial) {
  // The null values only fix the order of the keys.
  Json record{
      {"number", trial.get_number()}, {"state", {}}, {"value", {}}, {"params", trial.params}};
  record.update(make_run_fields(trial.run));
  record.update({{"parent", to_json_or_null(trial.parent)},
                 {"temperature", to_json_or_null(trial.temperature)},
                 {"bar", to_json_or_null(trial.prune_threshold)},
                 {"accepted", to_json_or_null(trial.accepted)},
                 {"set_aside", get_message_or_null(trial.exclusion)},
                 {"outcome_code", get_code_or_null(trial.run.outcome)},
                 {"exclusion_code", get_code_or_null(trial.exclusion)},
                 {"generator", trial.generator ? Json(get_enum_name(*trial.generator)) : Json()},
                 {"distributions", trial.distributions},
                 {"user_attrs", get_user_attrs(trial.run)}});
  return record;
}

void add_repeats(Json& trial_record, StudyReader& reader) {
  Json repeats = Json::array();
  std::vector<double> values;
  for (const Run& run : reader.read_repeats(trial_record["number"])) {
    repeats.emplace_back(Json{{"repeat", run.id.repeat}}).update(to_json(run));
    if (run.outcome.state == RunState::complete && run.outcome.value)
      values.push_back(*run.outcome.value);
  }
  trial_record["repeats"] = repeats;
  if (values.empty()) return;
  const MeanEstimate estimate = estimate_mean(values);
  trial_record["mean"] = estimate.mean;
  if (estimate.margin)
    trial_record["interval"] = {estimate.mean - *estimate.margin, estimate.mean + *estimate.margin};
}

Json make_best_record(StudyReader& reader) {
  const std::vector<Trial> best_trials = reader.read_best_trials(1);
  if (best_trials.empty()) return {};
  const std::vector<SelectedRun> selected_runs = reader.read_selected_runs();
  const SelectedRun* selected =
      find_final_selection(selected_runs, reader.read_study().stop_reason);
  const std::optional<Trial> trial =
      selected != nullptr ? reader.find_trial(selected->run.trial) : best_trials[0];
  if (!trial) return {};
  Json record = to_json(*trial);
  add_repeats(record, reader);
  record["selected_by"] = get_selection_method(selected);
  if (selected != nullptr && selected->estimate) record["estimate"] = *selected->estimate;
  if (selected == nullptr || selected->test_metrics.is_null()) return record;
  record.update({{"test", selected->test_metrics},
                 {"times_tested", selected_runs.size()},
                 {"tested_repeat", selected->run.repeat},
                 {"model", get_model_path(reader.get_directory()).string()}});
  if (!selected->test_evaluation.is_null()) {
    record["diagnosis"] = selected->test_evaluation;
    record["diagnosis"].erase("portraits");
  }
  return record;
}

Json make_status_record(StudyReader& reader, const Json& best_record) {
  const StudyRecord study = reader.read_study();
  const std::string stored_state = study.stop_reason ? "finished" : "interrupted";
  Json status{{"name", study.definition["name"]},
              {"state", reader.has_runner() ? "running" : stored_state},
              {"ending", get_message_or_null(study.stop_reason)},
              {"trials", 0},
              {"budget_trials", study.definition["budget"]["trials"]},
              {"seconds", study.elapsed_seconds},
              {"budget_seconds", study.definition["budget"]["time"]},
              {"metric", study.get_primary_objective().metric},
              {"goal", study.get_primary_objective().get_goal_name()},
              {"best_trial", Field(best_record)["number"].get_json()},
              {"best_value", Field(best_record)["value"].get_json()}};
  for (const std::string& state : get_enum_names<RunState>()) status[state] = 0;
  for (const auto& [state, count] : reader.count_by_state()) {
    status[get_enum_name(state)] = count;
    if (is_finished(state)) status["trials"] = status["trials"].get<int>() + count;
  }
  status["stop_code"] = get_code_or_null(study.stop_reason);
  return status;
}

}  // namespace lehr
