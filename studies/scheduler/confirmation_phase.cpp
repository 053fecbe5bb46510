#include "studies/scheduler/confirmation_phase.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "studies/backend/trial_backend.h"
#include "studies/store/study_model.h"

namespace lehr {
namespace {

constexpr double kMaxRepeatTimeFraction = 1.0 / 3;

/// Returns the worst-case makespan plus 10%: all workers are busy until one runs the longest repeat
/// alone.
double estimate_rounds_seconds(const std::vector<Trial>& candidates, int round_count,
                               int worker_count) {
  double total_seconds = 0;
  double max_seconds = 0;
  for (const Trial& trial : candidates) {
    total_seconds += trial.run.duration_seconds * round_count;
    max_seconds = std::max(max_seconds, trial.run.duration_seconds);
  }
  if (round_count == 0) return 0;
  return 1.1 * (total_seconds + max_seconds * (worker_count - 1)) / worker_count;
}

/// Returns repeats 1 to n, for the largest n such that all of them have finished.
std::vector<Run> get_finished_prefix(std::vector<Run> repeats) {
  std::size_t count = 0;
  while (count < repeats.size() && std::cmp_equal(repeats[count].id.repeat, count + 1) &&
         is_finished(repeats[count].outcome.state)) {
    ++count;
  }
  repeats.resize(count);
  return repeats;
}

/// Returns a key for lexicographic comparison, where lower is better: the number of repeats that
/// failed or violate a limit, then the summed loss of each objective and of each tie-breaker.
std::vector<double> compute_ranking_key(const std::vector<Run>& repeats, const Study& study) {
  const auto is_infeasible = [](const Run& run) {
    return !run.outcome.value || run.outcome.violates_limit;
  };
  std::vector<double> key{static_cast<double>(std::ranges::count_if(repeats, is_infeasible))};
  std::vector<Objective> objectives = study.objectives;
  std::ranges::copy(study.backend->get_traits().tie_breakers, std::back_inserter(objectives));
  for (const Objective& objective : objectives) {
    std::vector<double> losses;
    for (const Run& run : repeats) {
      if (run.outcome.value)
        losses.push_back(objective.extract_loss(run.outcome.metrics).value_or(0));
    }
    // Sorted, so that the rounding of the sum does not depend on the order of the repeats.
    std::ranges::sort(losses);
    key.push_back(std::accumulate(losses.begin(), losses.end(), 0.0));
  }
  return key;
}

}  // namespace

int ConfirmationPhase::get_candidate_count() const {
  return study_->confirm.seed_count > 0 ? study_->confirm.candidate_count : 1;
}

std::vector<Trial> ConfirmationPhase::read_likely_candidates() {
  return store_->read_best_trials(get_candidate_count());
}

const Finalists& ConfirmationPhase::get_finalists() {
  const int trial_count = store_->count_finished();
  if (std::exchange(finalists_trial_count_, trial_count) != trial_count)
    finalists_ = select_finalists(*study_, *store_, get_candidate_count());
  return finalists_;
}

double ConfirmationPhase::estimate_refit_seconds() {
  double max_seconds = 0;
  for (const Trial& trial : read_likely_candidates())
    max_seconds = std::max(max_seconds, trial.run.duration_seconds);
  return study_->backend->get_refit_cost() * max_seconds;
}

double ConfirmationPhase::estimate_repeat_seconds() {
  if (study_->confirm.seed_count == 0) return 0;
  const std::vector<Trial> candidates = read_likely_candidates();
  const double max_seconds = study_->budget.max_seconds.value_or(0) * kMaxRepeatTimeFraction;
  int round_count = study_->confirm.seed_count;
  while (estimate_rounds_seconds(candidates, round_count, study_->worker_count) > max_seconds)
    --round_count;
  return estimate_rounds_seconds(candidates, round_count, study_->worker_count);
}

std::optional<Job> ConfirmationPhase::get_next_repeat(double remaining_seconds) {
  const std::vector<Trial>& candidates = get_finalists().trials;
  for (const Trial& trial : candidates) {
    for (const Run& repeat : store_->read_repeats(trial.get_number())) {
      if (is_finished(repeat.outcome.state)) dispatched_repeats_.insert(repeat.id);
    }
  }
  for (int round = 1; round <= study_->confirm.seed_count; ++round) {
    const Trial* longest = nullptr;
    double total_seconds = 0;
    for (const Trial& trial : candidates) {
      if (dispatched_repeats_.contains({trial.get_number(), round})) continue;
      total_seconds += trial.run.duration_seconds;
      if (longest == nullptr || trial.run.duration_seconds > longest->run.duration_seconds)
        longest = &trial;
    }
    if (longest == nullptr) continue;
    const double round_seconds =
        std::max(longest->run.duration_seconds, total_seconds / study_->worker_count);
    if (round_seconds > remaining_seconds) break;
    const RunId id{longest->get_number(), round};
    dispatched_repeats_.insert(id);
    return make_job(*study_, store_->get_directory(), id, longest->params);
  }
  return std::nullopt;
}

long ConfirmationPhase::count_remaining_jobs() const {
  const long repeat_count = long{study_->confirm.candidate_count} * study_->confirm.seed_count;
  const long test_count = study_->backend->get_traits().produces_model ? 1 : 0;
  return std::max(0L, repeat_count - std::ssize(dispatched_repeats_)) + test_count;
}

std::optional<SelectedRun> ConfirmationPhase::select_best_run() {
  const std::vector<Trial>& candidates = get_finalists().trials;
  if (candidates.empty()) return std::nullopt;
  std::vector<std::vector<Run>> repeats_by_candidate;
  auto round_count = static_cast<std::size_t>(study_->confirm.seed_count);
  for (const Trial& trial : candidates) {
    repeats_by_candidate.push_back(get_finished_prefix(store_->read_repeats(trial.get_number())));
    round_count = std::min(round_count, repeats_by_candidate.back().size());
  }
  if (round_count == 0)
    return SelectedRun{.run = candidates.front().run.id, .estimate = get_finalists().estimate};

  for (std::vector<Run>& repeats : repeats_by_candidate) repeats.resize(round_count);
  const auto best = std::ranges::min_element(
      repeats_by_candidate, {},
      [&](const std::vector<Run>& repeats) { return compute_ranking_key(repeats, *study_); });
  const auto count_infeasible = [&](const std::vector<Run>& repeats) {
    return compute_ranking_key(repeats, *study_)[0];
  };
  std::vector<Run> contending_repeats;
  for (const std::vector<Run>& repeats : repeats_by_candidate) {
    if (count_infeasible(repeats) == count_infeasible(*best))
      std::ranges::copy(repeats, std::back_inserter(contending_repeats));
  }
  // The trainer's accuracies often tie, and its tie-breakers cannot apply to posterior means.
  const std::optional<TrialEstimate> estimate =
      !study_->backend->get_traits().produces_model
          ? select_by_posterior_mean(*study_, *store_, contending_repeats)
          : std::nullopt;
  const std::optional<RunId> best_run =
      store_->find_best_repeat(estimate ? estimate->trial : best->front().id.trial);
  if (!best_run) return SelectedRun{.run = candidates.front().run.id};
  return SelectedRun{.run = *best_run,
                     .estimate = estimate ? std::optional(estimate->value) : std::nullopt};
}

bool ConfirmationPhase::is_last_selection(RunId id) {
  const std::vector<SelectedRun> selections = store_->read_selected_runs();
  return !selections.empty() && selections.back().run == id;
}

std::optional<Job> ConfirmationPhase::finalize_selection() {
  const std::optional<SelectedRun> selected = select_best_run();
  if (!selected) return std::nullopt;
  const bool is_stored = is_last_selection(selected->run);
  if (!study_->backend->get_traits().produces_model) {
    if (!is_stored) {
      store_->add_selected_run(*selected);
    } else if (store_->read_selected_runs().back().estimate != selected->estimate) {
      store_->replace_selected_run(*selected);
    }
    return std::nullopt;
  }
  if (is_stored && !find_model_fault(*store_)) return std::nullopt;
  // The test needs the parameters to retrain the run if its weights were deleted, which can happen
  // after a change of the search space.
  Job test_job = make_job(*study_, store_->get_directory(), selected->run,
                          store_->read_trial(selected->run.trial).params);
  test_job.request.is_test = true;
  test_job.run_directory = fs::absolute(store_->get_directory()) / "trials" / "test";
  test_job.request.trial_directory = test_job.run_directory.string();
  return test_job;
}

void ConfirmationPhase::finish_test(const Job& test_job, const Json& metrics) {
  const TestFiles files(test_job.run_directory);
  const std::string model_bytes = read_file(files.model);
  const SelectedRun selected{test_job.get_run_id(), metrics, save_study_model(*store_, model_bytes),
                             Json::parse(read_file(files.evaluation))};
  // Restoring the model of a selection is not a further use of the test data.
  if (is_last_selection(selected.run)) {
    store_->replace_selected_run(selected);
  } else {
    store_->add_selected_run(selected);
  }
  std::error_code ignored;
  for (const fs::path& path : {files.model, files.evaluation,
                               get_checkpoint_path(test_job.run_directory), test_job.run_directory})
    fs::remove(path, ignored);
}

}  // namespace lehr
