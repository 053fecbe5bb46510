#include "optimizer/noise_generator.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "optimizer/budget_estimate.h"
#include "optimizer/ranking.h"
#include "search_spaces/moves.h"

namespace lehr {
namespace {

// The generator acts in this last fraction of the budget, and in at most this many trials.
constexpr double kNoiseBudgetFraction = 0.3;
constexpr double kMaxNoiseTrialCount = 200;
// The kernel is fitted again after this many new points.
constexpr std::size_t kNoiseRefitInterval = 32;
// The test for noise is abandoned after this many failed repeats.
constexpr int kMaxFailedRepeatCount = 2;

constexpr std::size_t kFinalistCount = 12;
constexpr int kNewCandidateCount = 48;
// As a fraction of an axis's range. Widths are log-uniform, down to a tenth of this.
constexpr double kMaxNoiseStepWidth = 0.3;

/// Returns whether the budget may cover the whole space, so that a repeat could displace a point.
bool can_exhaust_space(const Space& space, double trial_budget) {
  double point_count = 1;
  for (const Axis& axis : space.get_axes()) point_count *= axis.domain.count_values();
  return point_count <= trial_budget;
}

/// Returns the index of the eligible sample whose first loss is lowest.
std::size_t find_best_observed(const NoiseModel& model, std::span<const std::size_t> eligible) {
  return std::ranges::min(eligible, {},
                          [&](std::size_t i) { return model.get_samples()[i].losses[0]; });
}

void set_repeat(Proposal& proposal, const PointSamples& sample) {
  proposal.point = sample.point;
  proposal.parent = sample.trial_number;
  proposal.generator = GeneratorKind::repeat;
}

}  // namespace

void NoiseGenerator::record_trial(const Proposal& proposal, const TrialResult& result) {
  has_several_objectives_ = has_several_objectives_ || result.losses.size() > 1;
  has_limits_ = has_limits_ || !result.limit_violations.empty();
  is_last_trial_complete_ = result.is_complete();
  if (proposal.generator != GeneratorKind::repeat) {
    if (result.is_complete() && !has_several_objectives_)
      samples_.push_back({proposal.point, proposal.number, result.losses, is_feasible(result)});
    return;
  }
  const auto sample = std::ranges::find(samples_, proposal.parent, &PointSamples::trial_number);
  if (sample == samples_.end() || !result.is_complete()) {
    ++failed_repeat_count_;
    return;
  }
  sample->losses.push_back(result.losses[0]);
  sample->is_eligible = sample->is_eligible && is_feasible(result);
  ++repeat_count_;
}

/// Returns std::nullopt if there are too few samples, or they cannot be modeled.
std::optional<NoiseModel> NoiseGenerator::build_model() {
  const std::size_t fit_count = samples_.size() - samples_.size() % kNoiseRefitInterval;
  std::vector<PointSamples> selected;
  const bool is_noise_proved = has_differing_repeats(samples_);
  if (fit_count != fit_count_ || is_noise_proved != is_fitted_to_noise_) {
    fit_count_ = fit_count;
    is_fitted_to_noise_ = is_noise_proved;
    std::vector<PointSamples> first_runs;
    for (const PointSamples& sample : std::span(samples_).first(fit_count))
      first_runs.push_back({sample.point, sample.trial_number, {sample.losses[0]}});
    fit_indices_ = select_noise_model_samples(*space_, first_runs);
    for (const std::size_t index : fit_indices_) selected.push_back(first_runs[index]);
    kernel_ = NoiseKernel::fit(*space_, selected, is_noise_proved);
  }
  // Without a repeat, the kernel alone shows whether the losses look noisy.
  if (!kernel_ || (repeat_count_ == 0 && !kernel_->has_significant_residuals()))
    return std::nullopt;
  selected.clear();
  for (std::size_t i = 0; i < samples_.size(); ++i) {
    if (i >= fit_count || samples_[i].losses.size() > 1 ||
        std::ranges::binary_search(fit_indices_, i)) {
      selected.push_back(samples_[i]);
    }
  }
  return NoiseModel(*space_, *kernel_, std::move(selected));
}

bool NoiseGenerator::propose_move(Proposal& proposal, const MoveContext& context,
                                  const std::map<int, Point>& pending_points, Random& random) {
  const double remaining_count = estimate_remaining_trials(context.budget, proposal.number);
  const double trial_budget = proposal.number + 1 + remaining_count;
  if (remaining_count >= std::min(kNoiseBudgetFraction * trial_budget, kMaxNoiseTrialCount) ||
      has_several_objectives_ || can_exhaust_space(*space_, trial_budget) ||
      (repeat_count_ > 0 ? !has_differing_repeats(samples_)
                         : failed_repeat_count_ >= kMaxFailedRepeatCount)) {
    return false;
  }
  const std::optional<NoiseModel> model = build_model();
  if (!model || !model->has_significant_noise()) return false;
  std::vector<std::size_t> finalists = model->rank_samples();
  if (finalists.empty()) return false;
  const auto is_pending = [&](const PointSamples& sample) {
    return std::ranges::any_of(pending_points,
                               [&](const auto& entry) { return entry.second == sample.point; });
  };
  if (repeat_count_ == 0) {
    const std::size_t best_observed = find_best_observed(*model, finalists);
    if (best_observed == finalists[0] || std::ranges::any_of(samples_, is_pending)) return false;
    set_repeat(proposal, model->get_samples()[best_observed]);
    return true;
  }

  finalists.resize(std::min(finalists.size(), kFinalistCount));
  std::vector<Point> candidates = sample_new_points(*model, finalists, context, random);
  const std::size_t new_count = candidates.size();
  for (const std::size_t index : finalists) candidates.push_back(model->get_samples()[index].point);
  Eigen::ArrayXd gradients = model->compute_knowledge_gradients(finalists, candidates);
  for (Eigen::Index best = 0; gradients.maxCoeff(&best) > 0; gradients[best] = 0) {
    const auto index = static_cast<std::size_t>(best);
    if (index >= new_count) {
      const PointSamples& sample = model->get_samples()[finalists[index - new_count]];
      if (is_pending(sample)) continue;
      set_repeat(proposal, sample);
      return true;
    }
    if (!context.is_unvisited(candidates[index])) continue;
    proposal.point = std::move(candidates[index]);
    proposal.parent = model->get_samples()[finalists[0]].trial_number;
    proposal.generator = GeneratorKind::surrogate;
    return true;
  }
  return false;
}

/// Returns moves from the finalists. The model predicts neither limits nor failures, so there are
/// none if the study has limits or the last trial is incomplete.
std::vector<Point> NoiseGenerator::sample_new_points(const NoiseModel& model,
                                                     std::span<const std::size_t> finalists,
                                                     const MoveContext& context,
                                                     Random& random) const {
  std::vector<Point> points;
  if (has_limits_ || !is_last_trial_complete_) return points;
  for (int i = 0; i < kNewCandidateCount; ++i) {
    const Point& from = model.get_samples()[finalists[0]].point;
    const Point& partner =
        model.get_samples()[finalists[random.sample_index(finalists.size())]].point;
    const double width = kMaxNoiseStepWidth * std::pow(0.1, random.sample_uniform());
    Point target = i % 2 == 0 ? make_local_move(*space_, from, width, random)
                              : make_crossover_move(*space_, from, partner, width, random);
    points.push_back(context.repair_move(from, std::move(target), random));
  }
  return points;
}

}  // namespace lehr
