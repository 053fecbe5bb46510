#include "optimizer/surrogate_generator.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "optimizer/ranking.h"
#include "search_spaces/moves.h"

namespace lehr {
namespace {

// Candidate generation for one move.
constexpr int kNeighborCount = 160;
constexpr double kCrossoverProbability = 0.4;
constexpr std::size_t kCrossoverPartnerCount = 5;
// Beam search on the acquisition function, with a reduced step width.
constexpr std::size_t kBeamWidth = 4;
constexpr int kRefinementRoundCount = 8;
constexpr int kMovesPerBeamPoint = 8;
constexpr double kRefinementWidthScale = 0.6;
// With several objectives, this fraction of the candidates interpolate between two Pareto points.
constexpr double kInterpolationProbability = 0.25;
// Points are in one cluster if no range differs by more than this fraction.
constexpr double kClusterWidth = 0.02;

/// Samples a fraction of an axis's range, log-uniformly between 0.02 and 0.5.
double sample_step_width(Random& random) { return 0.5 * std::pow(0.04, random.sample_uniform()); }

/// Returns whether `a` and `b` are distinct values of an ordered axis.
bool can_interpolate(const Domain& domain, double a, double b) {
  return domain.kind != Domain::Kind::choice && a != b && a != kInactive && b != kInactive;
}

bool is_same_cluster(const Space& space, const Point& a, const Point& b) {
  for (std::size_t axis = 0; axis < a.size(); ++axis) {
    const Domain& domain = space.get_axes()[axis].domain;
    if (a[axis] == b[axis]) continue;
    if (!can_interpolate(domain, a[axis], b[axis]) ||
        std::abs(domain.to_unit(a[axis]) - domain.to_unit(b[axis])) > kClusterWidth)
      return false;
  }
  return true;
}

/// Samples a point on the line from `point` to `other`, or on its extension before `point`.
Point make_line_move(const Space& space, Point point, const Point& other, Random& random) {
  const double fraction = random.sample_uniform(-0.5, 1);
  for (std::size_t axis = 0; axis < point.size(); ++axis) {
    const Domain& domain = space.get_axes()[axis].domain;
    if (can_interpolate(domain, point[axis], other[axis])) {
      point[axis] = domain.from_unit(
          std::lerp(domain.to_unit(point[axis]), domain.to_unit(other[axis]), fraction));
    }
  }
  space.apply_conditions(point, random);
  return point;
}

}  // namespace

/// A converging trust region would otherwise fill the training set with nearly equal points, and
/// displace the trials that describe the rest of the space.
void SurrogateGenerator::record_trial(const Proposal& proposal, const TrialResult& result) {
  const auto trials = training_set_.get_trials();
  const auto is_clustered = [&](const Observation& trial) {
    return trial.number != proposal.number && is_same_cluster(*space_, trial.point, proposal.point);
  };
  if (proposal.generator == GeneratorKind::trust_region) {
    if (const auto other = std::ranges::find_if(trials | std::views::reverse, is_clustered);
        other != trials.rend()) {
      if (!dominates(result, other->result)) return;
      training_set_.erase_trial(training_set_.find_index(other->number));
    }
  }
  training_set_.add_trial({proposal.point, result, proposal.number}, std::nullopt);
}

std::optional<Point> SurrogateGenerator::propose_move(const MoveContext& context, Random& random) {
  if (training_set_.get_trials().empty()) return std::nullopt;
  if (options_->is_enabled(AnnealComponent::model)) fit_surrogate(context);
  return select_best_candidate(sample_neighbors(context, random), context, random);
}

void SurrogateGenerator::fit_surrogate(const MoveContext& context) {
  const int fit_version = training_set_.get_fit_version();
  if (std::exchange(fit_version_, fit_version) != fit_version) surrogate_.invalidate_kernels();
  SurrogateData data{training_set_.get_trials(), training_set_.get_fit_count(),
                     context.pending_points, context.cooling_fraction,
                     training_set_.find_index(context.get_current_trial().number)};
  std::vector<Observation> trials_with_state;
  if (data.current_index == data.trials.size()) {
    trials_with_state.assign(data.trials.begin(), data.trials.end());
    trials_with_state.push_back(context.get_current_trial());
    data.trials = trials_with_state;
  }
  surrogate_.fit_models(data, context.budget.remaining_seconds);
}

std::vector<Point> SurrogateGenerator::sample_neighbors(const MoveContext& context,
                                                        Random& random) const {
  const TrialHistory& history = training_set_;
  const Point& from = context.get_current_trial().point;
  // The crossover partners are the top-ranked trials, or the whole Pareto front if it is larger.
  std::vector<std::size_t> partners = history.get_indices_by_rank();
  while (partners.size() > kCrossoverPartnerCount && history.get_rank(partners.back()) > 0)
    partners.pop_back();

  const auto sample_partner = [&]() -> const Point& {
    return history.get_trials()[partners[random.sample_index(partners.size())]].point;
  };
  const auto sample_move = [&] {
    const Point& partner = sample_partner();
    if (context.get_current_trial().result.losses.size() > 1 &&
        random.sample_bernoulli(kInterpolationProbability))
      return make_line_move(*space_, partner, sample_partner(), random);
    const double width = sample_step_width(random);
    return random.sample_bernoulli(kCrossoverProbability)
               ? make_crossover_move(*space_, from, partner, width, random)
               : make_local_move(*space_, from, width, random);
  };
  std::vector<Point> points;
  points.reserve(kNeighborCount);
  for (int i = 0; i < kNeighborCount; ++i)
    points.push_back(context.repair_move(from, sample_move(), random));
  return points;
}

/// Maximizes the acquisition function by beam search from `candidates`. Returns std::nullopt if no
/// candidate is feasible and unvisited.
std::optional<Point> SurrogateGenerator::select_best_candidate(std::vector<Point> candidates,
                                                               const MoveContext& context,
                                                               Random& random) const {
  struct ScoredCandidate {
    float acquisition;
    Point point;
  };
  const bool use_surrogate = options_->is_enabled(AnnealComponent::model);
  const int round_count = use_surrogate && options_->is_enabled(AnnealComponent::refinement)
                              ? kRefinementRoundCount
                              : 0;
  std::vector<ScoredCandidate> beam;
  for (int round = 0;; ++round) {
    const Eigen::ArrayXf acquisition = use_surrogate ? surrogate_.compute_acquisition(candidates)
                                                     : Eigen::ArrayXf::Zero(std::ssize(candidates));
    std::vector<ScoredCandidate> scored = std::exchange(beam, {});
    for (Eigen::Index i = 0; i < acquisition.size(); ++i)
      scored.push_back({acquisition[i], std::move(candidates[i])});
    std::ranges::stable_sort(scored, std::greater(), &ScoredCandidate::acquisition);
    // Validators can be slow, so they run only on the points that would enter the beam.
    for (auto next = scored.begin(); next != scored.end() && beam.size() < kBeamWidth; ++next) {
      const bool is_duplicate = !beam.empty() && beam.back().point == next->point;
      if (!is_duplicate && context.is_unvisited(next->point)) beam.push_back(std::move(*next));
    }
    if (beam.empty()) return std::nullopt;
    if (round == round_count) return std::move(beam.front().point);

    candidates.clear();
    for (const ScoredCandidate& entry : beam) {
      for (int i = 0; i < kMovesPerBeamPoint; ++i) {
        Point target = make_local_move(*space_, entry.point,
                                       kRefinementWidthScale * sample_step_width(random), random);
        candidates.push_back(context.repair_move(entry.point, std::move(target), random));
      }
    }
  }
}

}  // namespace lehr
