#include "search_spaces/polytope.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace lehr {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr int kDirectionsPerVariable = 32;
constexpr int kWalkStepsPerVariable = 24;
// A direction is dropped if no multiple up to this one changes every step count by an integer.
constexpr int kMaxDirectionMultiple = 1000;
constexpr double kIntegerTolerance = 1e-9;
// A result is treated as 0 if it is this small relative to the terms that cancelled in it.
constexpr double kCancellationTolerance = 1e-14;
// A continuous variable stays inside an inequality by this fraction of the magnitude of its terms,
// so that the inequality also holds in the floating-point arithmetic of the user's program.
constexpr double kInclusiveMargin = 1e-14;
constexpr double kStrictMargin = 1e-9;
// A strict inequality on step counts is tightened by this fraction of its smallest coefficient.
constexpr double kStrictStepMargin = 1e-3;

/// Returns a vector in the null space of `rows` whose entry `leading_index` is 1 and that has at
/// most one other nonzero entry per row, at random indices. Uses Gauss-Jordan elimination.
std::optional<VectorXd> sample_null_vector(MatrixXd rows, Index leading_index, Random& random) {
  std::vector<Index> columns(rows.cols());
  std::iota(columns.begin(), columns.end(), 0);
  std::erase(columns, leading_index);
  random.shuffle(columns);
  std::vector<Index> pivot_columns;
  for (const Index column : columns) {
    const Index rank = std::ssize(pivot_columns);
    if (rank == rows.rows()) break;
    Index offset = 0;
    if (rows.col(column).tail(rows.rows() - rank).cwiseAbs().maxCoeff(&offset) == 0) continue;
    rows.row(rank).swap(rows.row(rank + offset));
    rows.row(rank) /= double{rows(rank, column)};
    for (Index row = 0; row < rows.rows(); ++row) {
      const double factor = rows(row, column);
      if (row == rank || factor == 0) continue;
      const Eigen::ArrayXd before = rows.row(row);
      const Eigen::ArrayXd after = rows.row(row) - factor * rows.row(rank);
      rows.row(row) = (after.abs() > 1e-12 * before.abs()).select(after, 0);
    }
    pivot_columns.push_back(column);
  }
  const Index rank = std::ssize(pivot_columns);
  if (!rows.col(leading_index).tail(rows.rows() - rank).isZero(0)) return std::nullopt;
  VectorXd vector = VectorXd::Unit(rows.cols(), leading_index);
  for (Index row = 0; row < rank; ++row) vector[pivot_columns[row]] = -rows(row, leading_index);
  return vector;
}

/// Scales `vector` by the smallest positive factor that makes its entries at `integer_indices`
/// integral. Returns false if there is none.
bool scale_to_integers(VectorXd& vector, const std::vector<Index>& integer_indices) {
  if (integer_indices.empty()) return true;
  vector /= vector(integer_indices).cwiseAbs().minCoeff();
  for (int multiple = 1; multiple <= kMaxDirectionMultiple; ++multiple) {
    const Eigen::ArrayXd entries = multiple * vector(integer_indices);
    if ((entries - entries.round()).abs().maxCoeff() > kIntegerTolerance) continue;
    vector *= multiple;
    vector(integer_indices) = entries.round();
    return true;
  }
  return false;
}

void append_matrix_row(MatrixXd& matrix, const VectorXd& row) {
  matrix.conservativeResize(matrix.rows() + 1, row.size());
  matrix.bottomRows(1) = row.transpose();
}

void append_vector_entry(VectorXd& vector, double entry) {
  vector.conservativeResize(vector.size() + 1);
  vector[vector.size() - 1] = entry;
}

}  // namespace

std::optional<Polytope> Polytope::create(const Space& space,
                                         const std::vector<LinearConstraint>& constraints) {
  Polytope polytope;
  if (constraints.empty()) return polytope;
  polytope.build_system(space, constraints);
  std::optional<VectorXd> center = find_central_solution(polytope.system_);
  if (!center) return std::nullopt;
  polytope.center_ = std::move(*center);
  Random random(0);
  for (Index index = 0; index < polytope.center_.size(); ++index) {
    std::vector<Direction> directions;
    for (int i = 0; i < kDirectionsPerVariable; ++i) {
      if (auto direction = polytope.sample_direction(index, random))
        directions.push_back(std::move(*direction));
    }
    polytope.directions_.push_back(std::move(directions));
  }
  return polytope;
}

void Polytope::build_system(const Space& space, const std::vector<LinearConstraint>& constraints) {
  std::map<std::size_t, Index> index_by_axis;
  for (const LinearConstraint& constraint : constraints) {
    for (const auto& [axis, coefficient] : constraint.form.coefficient_by_axis) {
      const Index index = std::ssize(variables_);
      if (!index_by_axis.emplace(axis, index).second) continue;
      const Domain& domain = space.get_axes()[axis].domain;
      variables_.push_back({axis, domain});
      system_.is_integer.push_back(domain.step > 0);
      append_vector_entry(system_.low, to_value(index, domain.low));
      append_vector_entry(system_.high, to_value(index, domain.high));
    }
  }
  system_.inequalities = system_.equalities = MatrixXd(0, std::ssize(variables_));
  for (const auto& [form, relation] : constraints) {
    VectorXd row = VectorXd::Zero(std::ssize(variables_));
    double bound = -form.constant;
    bool is_discrete = true;
    for (const auto& [axis, coefficient] : form.coefficient_by_axis) {
      const Domain& domain = space.get_axes()[axis].domain;
      row[index_by_axis[axis]] = coefficient * (domain.step > 0 ? domain.step : 1);
      bound -= coefficient * to_coordinate(index_by_axis[axis], 0);
      is_discrete = is_discrete && domain.step > 0;
    }
    if (relation == Expression::Operator::equal) {
      append_matrix_row(system_.equalities, row);
      append_vector_entry(system_.equality_values, bound);
      continue;
    }
    const bool is_strict = relation == Expression::Operator::less;
    const double margin = is_strict ? kStrictMargin : kInclusiveMargin;
    if (is_strict && is_discrete) {
      const Eigen::ArrayXd magnitudes = row.cwiseAbs();
      bound -= kStrictStepMargin * (magnitudes > 0).select(magnitudes, HUGE_VAL).minCoeff();
    }
    append_matrix_row(system_.inequalities, row);
    append_vector_entry(system_.inequality_bounds, bound);
    append_vector_entry(relative_margins_, is_discrete ? 0 : margin);
  }
}

/// Besides the equalities, the direction preserves a random subset of the inequalities, so that a
/// walk can move along a boundary or through a thin region.
std::optional<Polytope::Direction> Polytope::sample_direction(Index leading_index,
                                                              Random& random) const {
  MatrixXd preserved_rows = system_.equalities;
  const double probability = std::max(0.0, random.sample_uniform(-0.5, 1.25));
  for (Index row = 0; row < system_.inequalities.rows(); ++row) {
    if (random.sample_bernoulli(probability))
      append_matrix_row(preserved_rows, system_.inequalities.row(row));
  }
  std::optional<VectorXd> vector = sample_null_vector(preserved_rows, leading_index, random);
  if (!vector) return std::nullopt;
  std::vector<Index> integer_indices;
  for (Index i = 0; i < vector->size(); ++i) {
    if ((*vector)[i] != 0 && system_.is_integer[i]) integer_indices.push_back(i);
  }
  if (!scale_to_integers(*vector, integer_indices)) return std::nullopt;

  Direction direction{.variable_rates = {{leading_index, (*vector)[leading_index]}},
                      .needs_integer_length = !integer_indices.empty()};
  for (Index i = 0; i < vector->size(); ++i) {
    if ((*vector)[i] != 0 && i != leading_index)
      direction.variable_rates.emplace_back(i, (*vector)[i]);
  }
  const VectorXd rates = system_.inequalities * *vector;
  const VectorXd magnitudes = system_.inequalities.cwiseAbs() * vector->cwiseAbs();
  for (Index row = 0; row < rates.size(); ++row) {
    if (std::abs(rates[row]) > kCancellationTolerance * magnitudes[row])
      direction.inequality_rates.emplace_back(row, rates[row]);
  }
  return direction;
}

double Polytope::to_coordinate(Index index, double value) const {
  const Domain& domain = variables_[index].domain;
  return domain.step > 0 ? domain.low + value * domain.step : value;
}

double Polytope::to_value(Index index, double coordinate) const {
  const Domain& domain = variables_[index].domain;
  return domain.step > 0 ? std::round((coordinate - domain.low) / domain.step) : coordinate;
}

Polytope::WalkState Polytope::make_state(const VectorXd& values) const {
  const VectorXd magnitudes =
      system_.inequalities.cwiseAbs() * values.cwiseAbs() + system_.inequality_bounds.cwiseAbs();
  return {values, system_.inequality_bounds - system_.inequalities * values -
                      relative_margins_.cwiseProduct(magnitudes)};
}

/// Returns the smallest and the largest multiple of `direction` that stay in the polytope.
std::pair<double, double> Polytope::compute_length_range(const WalkState& state,
                                                         const Direction& direction) const {
  double min_length = std::numeric_limits<double>::lowest();
  double max_length = std::numeric_limits<double>::max();
  const auto apply_limit = [&](double rate, double slack) {
    const double length = std::max(slack, 0.0) / rate;
    if (rate > 0) max_length = std::min(max_length, length);
    if (rate < 0) min_length = std::max(min_length, length);
  };
  for (const auto& [index, rate] : direction.variable_rates) {
    apply_limit(rate, system_.high[index] - state.values[index]);
    apply_limit(-rate, state.values[index] - system_.low[index]);
  }
  for (const auto& [row, rate] : direction.inequality_rates) apply_limit(rate, state.slacks[row]);
  if (!direction.needs_integer_length) return {min_length, max_length};
  return {std::ceil(min_length - kIntegerTolerance), std::floor(max_length + kIntegerTolerance)};
}

void Polytope::apply_step(WalkState& state, const Direction& direction, double length) const {
  for (const auto& [index, rate] : direction.variable_rates) {
    double& value = state.values[index];
    value = std::clamp(value + rate * length, system_.low[index], system_.high[index]);
    for (const double bound : {system_.low[index], system_.high[index]}) {
      if (std::abs(value - bound) < kCancellationTolerance * std::abs(rate * length)) value = bound;
    }
  }
  for (const auto& [row, rate] : direction.inequality_rates) state.slacks[row] -= rate * length;
}

/// A Metropolis-Hastings step. The proposal is uniform on the scale of the leading variable, and
/// the acceptance ratio accounts for the log scales of the others.
void Polytope::apply_random_step(WalkState& state, const Direction& direction,
                                 Random& random) const {
  const auto get_coordinate = [&](const std::pair<Index, double>& entry, double length) {
    const auto [index, rate] = entry;
    const Domain& domain = variables_[index].domain;
    return std::max(to_coordinate(index, state.values[index] + rate * length), domain.low / 2);
  };
  const auto [min_length, max_length] = compute_length_range(state, direction);
  if (min_length == max_length) return;
  const double padding = direction.needs_integer_length ? 0.5 : 0;
  const auto& leading_entry = direction.variable_rates[0];
  double fraction = random.sample_uniform();
  if (variables_[leading_entry.first].domain.is_log_scale) {
    const double ratio = get_coordinate(leading_entry, max_length + padding) /
                         get_coordinate(leading_entry, min_length - padding);
    if (ratio > 1) fraction = (std::pow(ratio, fraction) - 1) / (ratio - 1);
  }
  double length = std::lerp(min_length - padding, max_length + padding, fraction);
  if (padding > 0) length = std::clamp(std::round(length), min_length, max_length);
  double density_ratio = 1;
  for (const auto& entry : direction.variable_rates) {
    if (entry != leading_entry && variables_[entry.first].domain.is_log_scale)
      density_ratio *= get_coordinate(entry, 0) / get_coordinate(entry, length);
  }
  if (density_ratio >= 1 || random.sample_bernoulli(density_ratio))
    apply_step(state, direction, length);
}

/// First removes the rounding error that the equalities have accumulated, by Kaczmarz projections
/// that change each continuous variable in proportion to its square.
void Polytope::store_values(VectorXd values, Point& point) const {
  for (Index step = 0; step < 4 * system_.equalities.rows(); ++step) {
    const Index row_index = step % system_.equalities.rows();
    const VectorXd terms = system_.equalities.row(row_index).transpose().cwiseProduct(values);
    const double residual = system_.equality_values[row_index] - terms.sum();
    if (std::abs(residual) <= 1e-15 * terms.lpNorm<1>()) continue;
    VectorXd weights = terms;
    for (Index i = 0; i < values.size(); ++i) {
      if (system_.is_integer[i] || values[i] == system_.low[i] || values[i] == system_.high[i])
        weights[i] = 0;
    }
    if (weights.squaredNorm() > 0)
      values += residual / weights.squaredNorm() * weights.cwiseProduct(values);
  }
  for (Index i = 0; i < values.size(); ++i)
    point[variables_[i].axis] = variables_[i].domain.round_to_domain(to_coordinate(i, values[i]));
}

void Polytope::sample_variables(Point& point, Random& random) const {
  if (!has_variables()) return;
  WalkState state = make_state(center_);
  for (std::size_t step = 0; step < kWalkStepsPerVariable * variables_.size(); ++step) {
    const std::vector<Direction>& directions = directions_[step % variables_.size()];
    if (!directions.empty())
      apply_random_step(state, directions[random.sample_index(directions.size())], random);
  }
  store_values(std::move(state.values), point);
}

void Polytope::move_variables(const Point& from, Point& target, Random& random) const {
  if (!has_variables()) return;
  VectorXd values(std::ssize(variables_));
  std::vector<Index> changed_indices;
  for (Index i = 0; i < values.size(); ++i) {
    const std::size_t axis = variables_[i].axis;
    values[i] = to_value(i, from[axis]);
    if (target[axis] != from[axis] && !directions_[i].empty()) changed_indices.push_back(i);
  }
  WalkState state = make_state(values);
  random.shuffle(changed_indices);
  for (const Index i : changed_indices) {
    const Direction& direction = directions_[i][random.sample_index(directions_[i].size())];
    double length = (to_value(i, target[variables_[i].axis]) - state.values[i]) /
                    direction.variable_rates[0].second;
    if (direction.needs_integer_length) length = std::copysign(std::ceil(std::abs(length)), length);
    const auto [min_length, max_length] = compute_length_range(state, direction);
    apply_step(state, direction, std::clamp(length, min_length, max_length));
  }
  store_values(std::move(state.values), target);
}

}  // namespace lehr
