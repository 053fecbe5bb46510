#include "optimizer/generator_portfolio.h"

#include <algorithm>
#include <cmath>

#include "optimizer/ranking.h"
#include "optimizer/surrogate_generator.h"
#include "optimizer/trust_region_generator.h"

namespace lehr {
namespace {

// Until a chain has this many results, all moves are the first generator's.
constexpr int kMinResultCount = 20;
// Without improvements, these rewards determine the generators' shares.
constexpr double kSurrogatePriorReward = 0.1;
constexpr double kTrustRegionPriorReward = 0.05;
// A surrogate move changes few axes, so the second reward grows in proportion above this many.
constexpr double kReferenceAxisCount = 16;
// A generator's weight is at least this fraction of the largest one, so that its record can
// recover.
constexpr double kMinRelativeWeight = 0.11;
// Discount factors per result. Rewards expire sooner than trials, so stagnation lowers the mean.
constexpr double kRewardDiscount = 0.97;
constexpr double kTrialCountDiscount = 0.99;
// A trial that failed, was pruned or violated a limit counts as this many trials.
constexpr double kInfeasibleTrialWeight = 3;
constexpr std::size_t kReferenceRank = 10;

/// Returns the improvement on the best trial, as a fraction of the improvement on the trial of rank
/// kReferenceRank. The reward is in [0, 1], and does not depend on the objective's scale.
double compute_reward(const TrialResult& result, const TrialHistory& history) {
  const auto trials = history.get_trials();
  const auto is_dominated = [&](const Observation& trial) {
    return dominates(result, trial.result);
  };
  if (trials.empty() || !is_feasible(result) || !std::ranges::all_of(trials, is_dominated))
    return 0;
  const std::vector<std::size_t> ranking = history.get_indices_by_rank();
  const TrialResult& best = trials[ranking[0]].result;
  const TrialResult& reference =
      trials[ranking[std::min(ranking.size() / 2, kReferenceRank)]].result;
  if (reference.losses.empty() || sum_violations(reference) > 0) return 1;
  const double fraction =
      (best.losses[0] - result.losses[0]) / (reference.losses[0] - result.losses[0]);
  return std::isfinite(fraction) ? std::min(fraction, 1.0) : 0;
}

}  // namespace

GeneratorPortfolio::GeneratorPortfolio(const OptimizerOptions& options, const Space& space,
                                       const CostEstimator& cost_estimator) {
  entries_.push_back({GeneratorKind::surrogate,
                      std::make_unique<SurrogateGenerator>(options, space, cost_estimator),
                      kSurrogatePriorReward});
  if (options.is_enabled(AnnealComponent::trust_region) &&
      options.is_enabled(AnnealComponent::model)) {
    const double scale =
        std::max(1.0, static_cast<double>(space.get_axes().size()) / kReferenceAxisCount);
    entries_.push_back({GeneratorKind::trust_region, std::make_unique<TrustRegionGenerator>(space),
                        scale * kTrustRegionPriorReward});
  }
}

bool GeneratorPortfolio::propose_move(Proposal& proposal, const MoveContext& context,
                                      Random& random) {
  const auto try_entry = [&](const Entry& entry) {
    std::optional<Point> point = entry.generator->propose_move(context, random);
    if (!point) return false;
    proposal.point = std::move(*point);
    proposal.generator = entry.kind;
    return true;
  };
  const Entry& entry = sample_entry(random);
  return try_entry(entry) || (entry.kind != entries_.front().kind && try_entry(entries_.front()));
}

GeneratorPortfolio::Entry& GeneratorPortfolio::sample_entry(Random& random) {
  if (result_count_ < kMinResultCount) return entries_.front();
  const double max_reward =
      std::ranges::max_element(entries_, {}, &Entry::get_mean_reward)->get_mean_reward();
  const auto get_weight = [&](const Entry& entry) {
    return std::max(entry.get_mean_reward(), kMinRelativeWeight * max_reward);
  };
  double total_weight = 0;
  for (const Entry& entry : entries_) total_weight += get_weight(entry);
  double remaining_weight = total_weight * random.sample_uniform();
  for (Entry& entry : entries_) {
    remaining_weight -= get_weight(entry);
    if (remaining_weight < 0) return entry;
  }
  return entries_.back();
}

void GeneratorPortfolio::record_trial(const Proposal& proposal, const TrialResult& result,
                                      const TrialHistory& history) {
  ++result_count_;
  for (Entry& entry : entries_) {
    entry.generator->record_trial(proposal, result);
    entry.reward_sum *= kRewardDiscount;
    entry.trial_count *= kTrialCountDiscount;
    if (proposal.generator != entry.kind) continue;
    entry.reward_sum += compute_reward(result, history);
    entry.trial_count += is_feasible(result) ? 1 : kInfeasibleTrialWeight;
  }
}

}  // namespace lehr
