#include "studies/scheduler/probe_series.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace lehr {
namespace {

// More than one, so that a program that fails at random is unlikely to stop the study.
constexpr int kReferenceProbeCount = 3;
// Between these bounds, new points are probed up to a quarter of the trial budget, as long as all
// probes together have taken less than kMaxProbeSeconds, and until each choice has been tried.
constexpr int kMinNewPointCount = 10;
constexpr int kMaxNewPointCount = 64;
constexpr int kDefaultNewPointCount = 32;
constexpr double kMaxProbeSeconds = 60;

}  // namespace

ProbeSeries::ProbeSeries(const Study& study, StudyReader& reader,
                         const std::vector<Run>& failed_runs, int first_number)
    : study_(&study),
      study_directory_(reader.get_directory()),
      next_number_(first_number),
      points_(study.space) {
  for (const Run& run : failed_runs)
    failure_keys_.insert(make_failure_key(run.outcome.code, run.outcome.message));
  std::vector<Trial> references;
  for (Trial& trial : reader.read_trials()) {
    if (trial.exclusion) continue;
    if (const auto point = study.space.encode_params(trial.params)) points_.add_tried_point(*point);
    if (trial.run.outcome.state == RunState::complete) references.push_back(std::move(trial));
  }
  if (references.empty()) return;
  std::ranges::sort(references, {}, [](const Trial& trial) { return trial.run.duration_seconds; });
  reference_number_ = references.front().get_number();
  for (std::size_t index = 0; index < kReferenceProbeCount; ++index) {
    const Trial& reference = references[index % references.size()];
    queue_probe(reference.params);
    queue_.back().request.seed = reference.run.seed;
  }
}

void ProbeSeries::queue_probe(const Json& params) {
  const int number = next_number_++;
  Job job = make_job(*study_, study_directory_, {number}, params);
  job.run_directory = job.run_directory.parent_path() / fmt::format("probe-{}", number);
  job.request.trial_directory = job.run_directory;
  if (!job.request.model_file.empty()) job.request.model_file = get_model_path(job.run_directory);
  queue_.push_back(std::move(job));
}

void ProbeSeries::queue_new_point() {
  is_exhausted_ = true;
  if (has_reproduced_failure_ || new_point_count_ >= kMaxNewPointCount) return;
  Random random(study_->seed, RandomStream::proposal, next_number_);
  // In a dynamic search space, a probe without parameters receives random values on request.
  const std::optional<ProbePoints::Selection> selection =
      study_->is_dynamic ? ProbePoints::Selection{} : points_.select_point(random);
  if (!selection) return;
  const std::optional<int> max_trials = study_->budget.max_trials;
  const bool is_affordable =
      new_point_count_ < (max_trials ? *max_trials / 4 : kDefaultNewPointCount) &&
      failed_seconds_ < kMaxProbeSeconds;
  if (new_point_count_ >= kMinNewPointCount && !is_affordable && !selection->has_new_choice) return;
  is_exhausted_ = false;
  ++new_point_count_;
  points_.add_tried_point(selection->point);
  queue_probe(study_->is_dynamic ? Json::object() : study_->space.decode_point(selection->point));
}

std::optional<Job> ProbeSeries::get_next_probe() {
  if (std::ssize(running_numbers_) >= std::max(1, failure_count_)) return std::nullopt;
  const bool awaits_reference = has_reference() && failure_count_ < kReferenceProbeCount;
  if (queue_.empty() && !awaits_reference && !is_exhausted_) queue_new_point();
  if (queue_.empty()) return std::nullopt;
  Job job = std::move(queue_.front());
  queue_.pop_front();
  running_numbers_.insert(job.request.trial);
  return job;
}

void ProbeSeries::requeue_probe(Job job) {
  running_numbers_.erase(job.request.trial);
  queue_.push_front(std::move(job));
}

void ProbeSeries::add_failure(const Run& probe) {
  running_numbers_.erase(probe.id.trial);
  ++failure_count_;
  failed_seconds_ += probe.duration_seconds;
  has_reproduced_failure_ |=
      new_point_count_ == 0 &&
      failure_keys_.contains(make_failure_key(probe.outcome.code, probe.outcome.message));
}

std::string ProbeSeries::format_evidence() const {
  if (reference_number_)
    return fmt::format("and trial {}, which completed before, now fails too", *reference_number_);
  if (new_point_count_ == 0) return "";
  return fmt::format("and {} across the search space failed too",
                     format_count(new_point_count_, "other point"));
}

}  // namespace lehr
