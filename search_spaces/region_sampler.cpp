#include "search_spaces/region_sampler.h"

#include <algorithm>
#include <set>

#include "search_spaces/constraint.h"
#include "search_spaces/interval_repair.h"
#include "search_spaces/polytope.h"

namespace lehr {
namespace {

constexpr int kProbeCount = 2048;
constexpr int kMaxProbedContexts = 32;
// A region is small if rejection sampling needs more than this many attempts per point.
constexpr int kMaxAttemptsPerPoint = 64;
constexpr std::size_t kMaxCachedPolytopes = 256;
// Bisection does not sample uniformly, so it is used only after the first attempts have failed.
constexpr int kLinearAttemptCount = 4;
constexpr int kMaxRegionAttempts = 100;

struct ProbeCounts {
  Point example;
  int sample_count = 0;
  int feasible_count = 0;

  bool is_small_region() const {
    return sample_count >= kMaxAttemptsPerPoint &&
           feasible_count * kMaxAttemptsPerPoint < sample_count;
  }
};

}  // namespace

RegionSampler::RegionSampler(const Space& space) : space_(&space) {
  std::set<std::size_t> constrained_axes;
  for (const auto& constraint : space.get_constraints())
    constrained_axes.merge(constraint->get_axes(space));
  std::set<std::size_t> parents;
  for (const Axis& axis : space.get_axes()) {
    for (const Condition& condition : axis.conditions) parents.insert(condition.axis);
  }
  for (const std::size_t axis : constrained_axes) {
    const Domain& domain = space.get_axes()[axis].domain;
    (parents.contains(axis) ? parent_axes_ : leaf_axes_).push_back(axis);
    if (parents.contains(axis) || !domain.is_range() || domain.large_integers)
      context_axes_.push_back(axis);
  }
}

Point RegionSampler::get_context(const Point& point) const {
  Point context;
  context.reserve(context_axes_.size());
  for (const std::size_t axis : context_axes_) context.push_back(point[axis]);
  return context;
}

std::shared_ptr<const Polytope> RegionSampler::get_polytope(const Point& point) const {
  const Point context = get_context(point);
  const auto cached = polytope_by_context_.find(context);
  if (cached != polytope_by_context_.end()) return cached->second;
  if (polytope_by_context_.size() >= kMaxCachedPolytopes) polytope_by_context_.clear();

  Box box = Box::from_space(*space_);
  for (const std::size_t axis : context_axes_) box.set_range(axis, point[axis], point[axis]);
  const auto constraints = linearize_constraints(*space_, box);
  auto polytope = constraints ? Polytope::create(*space_, *constraints) : std::nullopt;
  return polytope_by_context_[context] =
             polytope ? std::make_shared<Polytope>(std::move(*polytope)) : nullptr;
}

bool RegionSampler::detect_small_region() const {
  if (space_->get_constraints().empty()) return false;
  Random random(0);
  ProbeCounts total{.sample_count = kProbeCount};
  std::map<Point, ProbeCounts> counts_by_context;
  for (int i = 0; i < kProbeCount; ++i) {
    const Point point = space_->sample_point(random);
    const int feasible_count = space_->satisfies_constraints(point) ? 1 : 0;
    total.feasible_count += feasible_count;
    const Point context = get_context(point);
    if (counts_by_context.size() < kMaxProbedContexts)
      counts_by_context.try_emplace(context, ProbeCounts{point});
    const auto entry = counts_by_context.find(context);
    if (entry == counts_by_context.end()) continue;
    ++entry->second.sample_count;
    entry->second.feasible_count += feasible_count;
  }
  return total.is_small_region() || std::ranges::any_of(counts_by_context, [&](const auto& entry) {
           const auto polytope = get_polytope(entry.second.example);
           return polytope && (polytope->has_equality() || entry.second.is_small_region());
         });
}

bool RegionSampler::repair_nonlinear(Point& point, bool prefer_nearest, Random& random) const {
  std::vector<std::size_t> axes = leaf_axes_;
  random.shuffle(axes);
  axes.insert(axes.begin(), parent_axes_.begin(), parent_axes_.end());
  return repair_by_bisection(*space_, axes, prefer_nearest, point, random);
}

std::optional<Point> RegionSampler::sample_point(Random& random) const {
  for (int attempt = 0; attempt < kMaxRegionAttempts; ++attempt) {
    Point point = space_->sample_point(random);
    // The attempts of one iteration share a context, so that contexts are equally likely.
    const auto polytope = get_polytope(point);
    if (!polytope && attempt < kLinearAttemptCount) continue;
    for (int i = 0; polytope && i < (polytope->has_variables() ? kLinearAttemptCount : 1); ++i) {
      polytope->sample_variables(point, random);
      if (space_->satisfies_constraints(point)) return point;
    }
    if (repair_nonlinear(point, false, random)) return point;
  }
  return std::nullopt;
}

Point RegionSampler::repair_move(const Point& from, Point target, Random& random) const {
  if (space_->satisfies_constraints(target)) return target;
  if (const auto polytope = get_polytope(target); polytope && polytope->has_variables()) {
    if (get_context(from) == get_context(target)) {
      polytope->move_variables(from, target, random);
    } else {
      Point start = target;
      polytope->sample_variables(start, random);
      polytope->move_variables(start, target, random);
    }
    if (space_->satisfies_constraints(target)) return target;
  }
  repair_nonlinear(target, true, random);
  return target;
}

}  // namespace lehr
