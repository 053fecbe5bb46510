#include "search_spaces/moves.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>

namespace lehr {
namespace {

// After each mutated axis, a local move stops with this probability.
constexpr double kStopProbability = 0.4;
// The probability of jumping to a bound, where a hyperparameter's optimum often lies.
constexpr double kBoundProbability = 0.15;

double perturb_by_percent(const Domain& domain, double x, Random& random) {
  if (domain.kind == Domain::Kind::choice) return domain.from_unit(random.sample_uniform());
  const bool upward = random.sample_bernoulli(0.5);
  if (domain.kind == Domain::Kind::ordinal) return domain.get_adjacent_coordinate(x, upward);
  // A relative change cannot move x away from 0, so there it is relative to the range.
  const double base = x == 0 ? domain.high - domain.low : std::abs(x);
  double change = base * random.sample_uniform(0.01, 0.05) * (upward ? 1 : -1);
  if (x + change < domain.low || x + change > domain.high) change = -change;
  const double moved = domain.round_to_domain(x + change);
  return moved == x ? domain.get_adjacent_coordinate(x, upward) : moved;
}

double perturb_by_gaussian_step(const Domain& domain, double x, double width, Random& random) {
  if (domain.kind == Domain::Kind::choice) {
    const auto other = static_cast<double>(random.sample_index(domain.values.size() - 1));
    return other < x ? other : other + 1;
  }
  if (random.sample_bernoulli(kBoundProbability)) {
    return random.sample_bernoulli(0.5) ? domain.low : domain.high;
  }
  const double step = width * random.sample_normal();
  const double moved = domain.from_unit(domain.to_unit(x) + step);
  return moved == x ? domain.get_adjacent_coordinate(x, step > 0) : moved;
}

bool is_mutable(const Space& space, const Point& point, std::size_t axis) {
  return point[axis] != kInactive && space.get_axes()[axis].domain.count_values() > 1;
}

}  // namespace

Point make_percent_move(const Space& space, const Point& from, Random& random) {
  // Keyed by Parameter::axis, so that lists with a shared length axis form one group.
  std::map<std::size_t, std::vector<std::size_t>> axis_groups;
  for (const Parameter& parameter : space.get_parameters()) {
    std::ranges::copy(parameter.item_axes, std::back_inserter(axis_groups[parameter.axis]));
  }
  Point to = from;
  for (auto& [parameter_axis, axes] : axis_groups) {
    const bool is_list = !axes.empty();
    axes.push_back(parameter_axis);
    std::erase_if(axes, [&](std::size_t axis) { return !is_mutable(space, from, axis); });
    if (axes.empty()) continue;
    const std::size_t axis = axes[random.sample_index(axes.size())];
    const Domain& domain = space.get_axes()[axis].domain;
    const bool is_length = is_list && axis == parameter_axis;
    to[axis] = is_length ? domain.get_adjacent_coordinate(from[axis], random.sample_bernoulli(0.5))
                         : perturb_by_percent(domain, from[axis], random);
  }
  space.apply_conditions(to, random);
  return to;
}

Point make_local_move(const Space& space, const Point& from, double width, Random& random) {
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (is_mutable(space, from, axis)) axes.push_back(axis);
  }
  random.shuffle(axes);
  Point to = from;
  for (const std::size_t axis : axes) {
    to[axis] = perturb_by_gaussian_step(space.get_axes()[axis].domain, from[axis], width, random);
    if (random.sample_bernoulli(kStopProbability)) break;
  }
  space.apply_conditions(to, random);
  return to;
}

Point make_crossover_move(const Space& space, const Point& from, const Point& other, double width,
                          Random& random) {
  Point offspring = from;
  for (std::size_t axis = 0; axis < offspring.size(); ++axis) {
    if (other[axis] != kInactive && random.sample_bernoulli(0.5)) offspring[axis] = other[axis];
  }
  space.apply_conditions(offspring, random);
  return make_local_move(space, offspring, width, random);
}

}  // namespace lehr
