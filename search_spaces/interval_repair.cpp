#include "search_spaces/interval_repair.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "search_spaces/constraint.h"

namespace lehr {
namespace {

constexpr std::size_t kMaxRangesPerAxis = 300;

using CoordinateRange = std::pair<double, double>;

bool is_box_excluded(const Space& space, const Box& box) {
  return std::ranges::any_of(space.get_constraints(), [&](const auto& constraint) {
    return constraint->excludes_box(space, box);
  });
}

/// Splits the range at its middle on the domain's scale. Requires low < high.
std::pair<CoordinateRange, CoordinateRange> bisect_range(const Domain& domain, double low,
                                                         double high) {
  const double middle = domain.round_to_domain(
      domain.is_log_scale ? std::sqrt(low) * std::sqrt(high) : std::midpoint(low, high));
  const double below_high = domain.step > 0 ? domain.round_to_domain(high - domain.step) : high;
  const double lower_end = std::max(low, std::min({middle, below_high, std::nextafter(high, low)}));
  const double upper_start =
      std::max(domain.round_to_domain(lower_end + domain.step), std::nextafter(lower_end, high));
  return {{low, lower_end}, {upper_start, high}};
}

/// Assigns `axis` in `box` by a depth-first search. Returns false if it finds no coordinate.
bool assign_axis(const Space& space, std::size_t axis, double preferred, bool prefer_nearest,
                 Box& box, Random& random) {
  const Domain& domain = space.get_axes()[axis].domain;
  std::vector<CoordinateRange> stack{{domain.low, domain.high}, {preferred, preferred}};
  for (std::size_t count = 0; count < kMaxRangesPerAxis && !stack.empty(); ++count) {
    const auto [low, high] = stack.back();
    stack.pop_back();
    box.set_range(axis, low, high);
    if (is_box_excluded(space, box)) continue;
    if (low == high) return true;
    auto [first, second] = bisect_range(domain, low, high);
    if (prefer_nearest ? preferred > first.second : random.sample_bernoulli(0.5))
      std::swap(first, second);
    stack.push_back(second);
    stack.push_back(first);
    // Trying a sample ends the search early, and keeps it off the boundary of an inequality.
    const double unit = random.sample_uniform(domain.to_unit(low), domain.to_unit(high));
    const double sample = domain.from_unit(unit);
    if (!prefer_nearest || high - low < std::abs(low - preferred) / 4)
      stack.emplace_back(sample, sample);
  }
  return false;
}

}  // namespace

bool repair_by_bisection(const Space& space, std::span<const std::size_t> axes, bool prefer_nearest,
                         Point& point, Random& random) {
  Box box = Box::from_space(space);
  for (const std::size_t axis : axes) {
    if (!space.is_active(box.low, axis)) {
      box.set_range(axis, kInactive, kInactive);
      continue;
    }
    const double preferred = point[axis] != kInactive
                                 ? point[axis]
                                 : space.get_axes()[axis].domain.from_unit(random.sample_uniform());
    if (!assign_axis(space, axis, preferred, prefer_nearest, box, random)) return false;
  }
  for (const std::size_t axis : axes) point[axis] = box.low[axis];
  space.apply_conditions(point, random);
  return space.satisfies_constraints(point);
}

}  // namespace lehr
