#include "studies/scheduler/failure_monitor.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace lehr {
namespace {

constexpr int kBaseFailureThreshold = 4;
// The distance of the probe numbers from the trial numbers, by which a program may name its files.
constexpr int kProbeNumberOffset = 10'000;

double get_end_seconds(const Run& run) { return run.start_seconds + run.duration_seconds; }

/// Whether the run may have failed whatever its parameters are. A dynamic space has no constraints,
/// so its programs return infinity or NaN for an invalid point.
bool is_monitored_failure(const Study& study, const Run& run) {
  return run.outcome.state == RunState::failed &&
         (!study.is_dynamic || run.outcome.code != OutcomeCode::non_finite);
}

/// Whether the trial failed, and is waiting to run again.
bool is_reopened(const Trial& trial) {
  const Outcome& outcome = trial.run.outcome;
  return outcome.state == RunState::interrupted && outcome.code != OutcomeCode::none &&
         outcome.code != OutcomeCode::time_budget && !trial.exclusion;
}

/// Reopens the failures that a change may have fixed. A trial outside the search space stays
/// excluded: it does not run again, and no longer uses budget.
void reopen_failed_trials(const Study& study, StudyStore& store, bool have_all_failed) {
  const bool has_results = !has_only_failures(store);
  if (has_results && !study.definition.contains("fingerprint")) return;
  std::vector<RunId> ids;
  for (const Trial& trial : store.read_trials()) {
    if (trial.run.outcome.state != RunState::failed || (!have_all_failed && !trial.exclusion))
      continue;
    const bool is_space_exclusion =
        trial.exclusion && trial.exclusion->code != ExclusionCode::program_changed;
    const std::optional<Point> point = study.space.encode_params(trial.params);
    if (is_space_exclusion ? !has_results : point && !study.space.find_violation(*point))
      ids.push_back(trial.run.id);
  }
  store.reopen_failed_runs(ids);
}

/// In a reproducible study, trial n is proposed from the results of the trials up to n - `workers`.
void delete_dependent_trials(const Study& study, StudyStore& store,
                             const std::vector<Trial>& trials) {
  const auto first_reopened = std::ranges::find_if(trials, is_reopened);
  if (first_reopened == trials.end()) return;
  std::optional<int> first_number;
  for (const Trial& trial : std::views::reverse(trials)) {
    if (trial.get_number() < first_reopened->get_number() + study.worker_count ||
        is_finished(trial.run.outcome.state) || trial.exclusion)
      break;
    // The number will belong to other parameters, which must not find this trial's checkpoint.
    fs::remove_all(get_run_directory(store.get_directory(), trial.run.id));
    first_number = trial.get_number();
  }
  if (first_number) store.delete_trials_from(*first_number);
}

}  // namespace

bool has_only_failures(StudyReader& reader) {
  const std::map<RunState, int> counts = reader.count_by_state();
  return counts.contains(RunState::failed) && !counts.contains(RunState::complete) &&
         !counts.contains(RunState::pruned);
}

FailureMonitor::FailureMonitor(const Study& study, StudyStore& store)
    : study_(&study), store_(&store), threshold_(kBaseFailureThreshold + study.worker_count) {
  const std::map<RunState, int> counts = store.count_by_state();
  has_complete_run_ = counts.contains(RunState::complete);
  if (!counts.contains(RunState::failed) && !counts.contains(RunState::interrupted)) return;
  if (counts.contains(RunState::failed)) reopen_failed_trials(study, store, counts.size() == 1);
  const std::vector<Trial> trials = store.read_trials();
  threshold_ += static_cast<int>(std::ranges::count_if(trials, is_reopened));
  restore_failures(trials);
  if (study.is_reproducible) delete_dependent_trials(study, store, trials);
}

void FailureMonitor::restore_failures(const std::vector<Trial>& trials) {
  double last_success_start = -1;
  for (const Trial& trial : trials) {
    if (trial.run.outcome.state == RunState::complete)
      last_success_start = std::max(last_success_start, trial.run.start_seconds);
  }
  for (const Trial& trial : trials) {
    if (is_monitored_failure(*study_, trial.run) && !trial.exclusion &&
        get_end_seconds(trial.run) > last_success_start)
      unexplained_failures_.push_back(trial.run);
  }
  consecutive_failure_count_ = static_cast<int>(unexplained_failures_.size());
}

void FailureMonitor::add_run(const Run& run) {
  if (is_monitored_failure(*study_, run)) {
    unexplained_failures_.push_back(run);
    if (++consecutive_failure_count_ >= threshold_) start_probes();
  } else if (run.outcome.state == RunState::complete) {
    has_complete_run_ = true;
    consecutive_failure_count_ = 0;
    std::erase_if(unexplained_failures_, [&](const Run& failure) {
      return get_end_seconds(failure) <= run.start_seconds;
    });
    // The first complete trial is what a series without a reference is looking for.
    if (series_ && (!series_->has_reference() || unexplained_failures_.empty())) end_probes();
  }
}

void FailureMonitor::start_probes() {
  if (series_) return;
  int trial_count = 0;
  for (const auto& [state, count] : store_->count_by_state()) trial_count += count;
  // With the threshold in it, a resumed study uses other numbers, and so other points.
  const int first_number = std::max(trial_count, study_->budget.max_trials.value_or(0)) +
                           kProbeNumberOffset + threshold_;
  series_.emplace(*study_, *store_, unexplained_failures_,
                  std::max(first_number, next_probe_number_));
}

void FailureMonitor::add_probe(const Run& probe) {
  if (!is_monitored_failure(*study_, probe)) {
    accept_failures();
  } else if (series_) {
    series_->add_failure(probe);
  }
}

void FailureMonitor::accept_failures() {
  if (consecutive_failure_count_ >= threshold_) threshold_ *= 2;
  consecutive_failure_count_ = 0;
  unexplained_failures_.clear();
  end_probes();
}

void FailureMonitor::end_probes() {
  if (series_) next_probe_number_ = series_->get_next_number();
  series_.reset();
}

std::string FailureMonitor::format_error() const {
  const auto get_key = [](const Run& run) {
    return make_failure_key(run.outcome.code, run.outcome.message);
  };
  const Run& last_failure = unexplained_failures_.back();
  const bool is_same_error = std::ranges::count(unexplained_failures_, get_key(last_failure),
                                                get_key) == std::ssize(unexplained_failures_);
  const std::string evidence = series_ ? series_->format_evidence() : "";
  return fmt::format("the {} {} failed{}{}{}: {}",
                     series_ && series_->has_reference() ? "last" : "first",
                     format_count(std::ssize(unexplained_failures_),
                                  last_failure.id.repeat > 0 ? "repeat" : "trial"),
                     is_same_error ? " with the same error" : "", evidence.empty() ? "" : ", ",
                     evidence, last_failure.outcome.message);
}

void FailureMonitor::reopen_failures() {
  std::vector<RunId> ids;
  ids.reserve(unexplained_failures_.size());
  for (const Run& run : unexplained_failures_) ids.push_back(run.id);
  store_->reopen_failed_runs(ids);
  accept_failures();
}

}  // namespace lehr
