#include "studies/scheduler/model_retention.h"

#include "studies/backend/trial_backend.h"
#include "studies/protocol/protocol.h"

namespace lehr {

ModelRetention::ModelRetention(const Study& study, StudyReader& reader)
    : reader_(&reader), is_enabled_(study.backend->get_traits().produces_model) {
  if (!is_enabled_) return;
  std::vector<RunId> finished_runs;
  for (const Trial& trial : reader.read_trials()) {
    std::vector<Run> runs = reader.read_repeats(trial.get_number());
    runs.push_back(trial.run);
    for (const Run& run : runs) {
      if (is_finished(run.outcome.state) || trial.exclusion) finished_runs.push_back(run.id);
    }
  }
  delete_unused_files(finished_runs);
}

void ModelRetention::delete_unused_files(const std::vector<RunId>& finished_runs) {
  if (!is_enabled_) return;
  runs_with_weights_.insert(finished_runs.begin(), finished_runs.end());
  std::error_code ignored;
  for (const RunId id : finished_runs) {
    const fs::path checkpoint =
        get_checkpoint_path(get_run_directory(reader_->get_directory(), id));
    for (const fs::path& path : {checkpoint, get_temporary_path(checkpoint)})
      fs::remove(path, ignored);
  }
  const std::vector<Trial> best_trials = reader_->read_best_trials(1);
  std::erase_if(runs_with_weights_, [&](RunId id) {
    const bool is_needed = id.repeat > 0 ? reader_->find_best_repeat(id.trial) == id
                                         : !best_trials.empty() && best_trials.front().run.id == id;
    if (is_needed) return false;
    const fs::path run_directory = get_run_directory(reader_->get_directory(), id);
    fs::remove(get_model_path(run_directory), ignored);
    fs::remove(run_directory, ignored);  // Succeeds only if it is empty.
    return true;
  });
}

}  // namespace lehr
