#include "integration/trial_rerun.h"

#include "integration/study_loader.h"
#include "studies/backend/trial_backend.h"
#include "studies/runner/single_run.h"
#include "studies/runner/stored_objective.h"
#include "studies/store/file_permissions.h"
#include "studies/store/input_changes.h"
#include "studies/store/redactor.h"
#include "studies/store/study_reader.h"

namespace lehr {
namespace {

StringList list_file_changes(const fs::path& study_directory, const Study& study) {
  StudyReader reader(study_directory);
  const Checksums stored = reader.read_checksums();
  StringList changes;
  if (study.backend->get_traits().data_change_policy == DataChangePolicy::program_change) {
    const Redactor redactor(study.definition);
    for (const auto& change : find_input_changes(reader.read_study(), stored, study).descriptions)
      changes.push_back(redactor.redact_text(change));
    return changes;
  }
  for (const auto& [file, checksum] : stored) {
    if (study.checksums.contains(file) && study.checksums.at(file) != checksum)
      changes.push_back(file + " has changed");
  }
  return changes;
}

}  // namespace

RerunPlan make_rerun_plan(const fs::path& study_directory, int trial_number) {
  Trial trial = StudyReader(study_directory).read_trial(trial_number);
  LoadedStudy loaded = load_stored_study(study_directory, {.assignments = {"launcher=null"}});
  Study& study = loaded.study;
  check_stored_objective(study, study_directory);
  StringList warnings = std::move(loaded.location_notes);
  if (trial.exclusion && !study.space.encode_params(trial.params)) {
    warnings.push_back("the search space has changed, and the trial is excluded because " +
                       trial.exclusion->message);
  }
  for (const std::string& change : list_file_changes(study_directory, study))
    warnings.push_back(change + " since the study ran");
  Job job = make_job(study, study_directory, {trial_number}, trial.params);
  job.run_directory = job.study_directory / "reruns" / std::to_string(trial_number);
  job.request.trial_directory = job.run_directory;
  if (study.backend->get_traits().produces_model)
    job.request.model_file = get_model_path(job.run_directory);
  return {std::move(trial), std::move(study), std::move(job), std::move(warnings)};
}

Outcome rerun_trial(const RerunPlan& plan) {
  restrict_directory(plan.job.run_directory.parent_path(),
                     get_database_path(plan.job.study_directory));
  fs::remove_all(plan.job.run_directory);
  Outcome outcome = run_single_job(plan.study, plan.job);
  fs::remove(get_checkpoint_path(plan.job.run_directory));
  return outcome;
}

}  // namespace lehr
