#include "optimizer/trial_history.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "optimizer/ranking.h"

namespace lehr {
namespace {

// Eviction reduces the history to this size. It runs only when the fit count is updated.
constexpr std::size_t kRetainedTrialCount = 128;
// This many top-ranked trials are exempt from eviction. Of the others, the oldest are evicted.
constexpr std::ptrdiff_t kEliteTrialCount = 48;
// The fit count is updated once the history has outgrown it by more than 1 / kRefitDivisor.
constexpr std::size_t kRefitDivisor = 8;

}  // namespace

void TrialHistory::add_trial(Observation trial, std::optional<int> pinned_number) {
  if (const std::size_t index = find_index(trial.number); index < trials_.size())
    erase_trial(index);
  append_trial(std::move(trial));
  if (trials_.size() <= fit_count_ + fit_count_ / kRefitDivisor) return;
  if (trials_.size() > kRetainedTrialCount) evict_trials(pinned_number);
  fit_count_ = trials_.size();
  ++fit_version_;
}

void TrialHistory::append_trial(Observation trial) {
  int rank = 0;
  for (std::size_t i = 0; i < trials_.size(); ++i) {
    rank += dominates(trials_[i].result, trial.result) ? 1 : 0;
    ranks_[i] += dominates(trial.result, trials_[i].result) ? 1 : 0;
  }
  trials_.push_back(std::move(trial));
  ranks_.push_back(rank);
}

void TrialHistory::evict_trials(std::optional<int> pinned_number) {
  std::vector<std::size_t> evictable = get_indices_by_rank();
  evictable.erase(evictable.begin(), evictable.begin() + kEliteTrialCount);
  std::erase_if(evictable, [&](std::size_t i) { return trials_[i].number == pinned_number; });
  std::ranges::sort(evictable);
  evictable.resize(trials_.size() - kRetainedTrialCount);
  for (const std::size_t index : std::views::reverse(evictable)) erase_trial(index);
}

void TrialHistory::erase_trial(std::size_t index) {
  if (index < fit_count_) {
    --fit_count_;
    ++fit_version_;
  }
  for (std::size_t i = 0; i < trials_.size(); ++i)
    ranks_[i] -= dominates(trials_[index].result, trials_[i].result) ? 1 : 0;
  trials_.erase(trials_.begin() + static_cast<std::ptrdiff_t>(index));
  ranks_.erase(ranks_.begin() + static_cast<std::ptrdiff_t>(index));
}

std::size_t TrialHistory::find_index(int trial_number) const {
  return std::ranges::find(trials_, trial_number, &Observation::number) - trials_.begin();
}

std::vector<std::size_t> TrialHistory::get_indices_by_rank() const {
  std::vector<std::size_t> indices(trials_.size());
  std::iota(indices.rbegin(), indices.rend(), 0);
  std::ranges::stable_sort(indices, {}, [&](std::size_t i) { return ranks_[i]; });
  return indices;
}

}  // namespace lehr
