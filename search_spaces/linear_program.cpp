#include "search_spaces/linear_program.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

namespace lehr {
namespace {

using Eigen::Index;
using Eigen::VectorXd;
using Tableau = Eigen::Matrix<long double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using TableauRow = Eigen::Matrix<long double, 1, Eigen::Dynamic>;

constexpr long double kPivotTolerance = 1e-13L;
// The largest accepted violation, as a fraction of the variables' ranges.
constexpr long double kFeasibilityTolerance = 1e-13L;
// The weight of the equalities' violation in the objective, relative to that of the margin.
constexpr long double kEqualityWeight = 1e5L;
// Branch and bound solves at most this many relaxations, plus two per variable.
constexpr Index kBaseNodeLimit = 200;

/// Returns the row that limits the increase of the variable in `column`, or -1 if none does.
Index find_pivot_row(const Tableau& tableau, Index column, const std::vector<Index>& basis) {
  Index best_row = -1;
  std::pair<long double, Index> best_key;
  for (Index row = 0; row + 1 < tableau.rows(); ++row) {
    if (tableau(row, column) <= kPivotTolerance) continue;
    const std::pair key(std::max(tableau(row, tableau.cols() - 1), 0.0L) / tableau(row, column),
                        basis[row]);
    if (best_row >= 0 && key >= best_key) continue;
    best_row = row;
    best_key = key;
  }
  return best_row;
}

/// The simplex method: maximizes c * x subject to A * x <= b and x >= 0, where b >= 0. `tableau` is
/// [A b; -c 0]. Returns x.
TableauRow maximize_by_simplex(Tableau tableau) {
  const Index row_count = tableau.rows() - 1;
  const Index column_count = tableau.cols() - 1;
  std::vector<Index> nonbasis(column_count);
  std::vector<Index> basis(row_count);
  std::iota(nonbasis.begin(), nonbasis.end(), 0);
  std::iota(basis.begin(), basis.end(), column_count);
  for (Index iteration = 0; iteration < 50 * row_count; ++iteration) {
    Index column = 0;
    if (tableau.row(row_count).head(column_count).minCoeff(&column) > -kPivotTolerance) break;
    const Index pivot_row = find_pivot_row(tableau, column, basis);
    if (pivot_row < 0) break;
    const long double pivot = std::exchange(tableau(pivot_row, column), 1);
    tableau.row(pivot_row) /= pivot;
    for (Index row = 0; row <= row_count; ++row) {
      if (row == pivot_row || tableau(row, column) == 0) continue;
      const long double factor = std::exchange(tableau(row, column), 0);
      tableau.row(row) -= factor * tableau.row(pivot_row);
    }
    std::swap(basis[pivot_row], nonbasis[column]);
  }
  TableauRow solution = TableauRow::Zero(column_count);
  for (Index row = 0; row < row_count; ++row) {
    if (basis[row] < column_count) solution[basis[row]] = tableau(row, column_count);
  }
  return solution;
}

/// Solves the relaxation within [low, high], in variables that are scaled to [0, 1]. Two more
/// variables are maximized: the margin of the inequalities, and the negated violation of the
/// equalities. Both are shifted so that the origin is a feasible start for the simplex method.
std::optional<VectorXd> find_chebyshev_center(const LinearSystem& system, const VectorXd& low,
                                              const VectorXd& high) {
  const Index count = low.size();
  const Index margin_column = count;
  const Index equality_column = count + 1;
  const TableauRow widths = (high - low).cast<long double>();
  const long double shift = std::sqrt(static_cast<long double>(count)) + 1;
  Tableau tableau = Tableau::Zero(
      system.inequalities.rows() + 2 * system.equalities.rows() + 2 * count + 3, count + 3);
  Index row_count = 0;
  bool is_feasible = true;
  const auto add_row = [&](const VectorXd& coefficients, double bound, Index shifted_column) {
    const TableauRow scaled = coefficients.cast<long double>().transpose().cwiseProduct(widths);
    const long double slack = bound - coefficients.cast<long double>().dot(low.cast<long double>());
    const long double tolerance =
        kFeasibilityTolerance * (std::abs(bound) + coefficients.cwiseAbs().dot(high.cwiseAbs()));
    is_feasible = is_feasible && slack - scaled.cwiseMin(0).sum() >= -tolerance;
    if (scaled.isZero(0)) return;
    tableau.row(row_count).head(count) = scaled.normalized();
    tableau(row_count, shifted_column) = 1;
    tableau(row_count++, count + 2) = slack / scaled.norm() + shift;
  };
  for (Index i = 0; i < system.inequalities.rows(); ++i)
    add_row(system.inequalities.row(i), system.inequality_bounds[i], margin_column);
  for (Index i = 0; i < system.equalities.rows(); ++i) {
    add_row(system.equalities.row(i), system.equality_values[i], equality_column);
    add_row(-system.equalities.row(i), -system.equality_values[i], equality_column);
  }
  for (Index i = 0; i < count; ++i) {
    add_row(VectorXd::Unit(count, i), high[i], margin_column);
    add_row(-VectorXd::Unit(count, i), -low[i], margin_column);
  }
  if (!is_feasible) return std::nullopt;
  tableau.row(row_count++).tail(3) << 1, 0, shift + 1;
  tableau.row(row_count++).tail(3) << 0, 1, shift;
  tableau.row(row_count++).tail(3) << -1, -kEqualityWeight, 0;
  const TableauRow solution = maximize_by_simplex(tableau.topRows(row_count));
  if (solution.tail(2).minCoeff() < shift - kFeasibilityTolerance) return std::nullopt;
  const VectorXd offsets = solution.head(count).cwiseProduct(widths).cast<double>();
  return (low + offsets).cwiseMin(high).cwiseMax(low);
}

/// Depth-first branch and bound. It fixes the integer variables in order, starting at `index`.
std::optional<VectorXd> search_integer_solution(const LinearSystem& system, VectorXd low,
                                                VectorXd high, Index index,
                                                Index& remaining_node_count) {
  if (--remaining_node_count < 0) return std::nullopt;
  std::optional<VectorXd> center = find_chebyshev_center(system, low, high);
  while (index < low.size() && (!system.is_integer[index] || low[index] == high[index])) ++index;
  if (!center || index == low.size()) return center;
  const double nearest = std::round((*center)[index]);
  for (const auto& [branch_low, branch_high] :
       std::array{std::pair(nearest, nearest), std::pair(double{low[index]}, nearest - 1),
                  std::pair(nearest + 1, double{high[index]})}) {
    if (branch_low > branch_high) continue;
    low[index] = branch_low;
    high[index] = branch_high;
    if (auto solution = search_integer_solution(system, low, high, index, remaining_node_count))
      return solution;
  }
  return std::nullopt;
}

}  // namespace

std::optional<VectorXd> find_central_solution(const LinearSystem& system) {
  Index remaining_node_count = kBaseNodeLimit + 2 * system.low.size();
  return search_integer_solution(system, system.low, system.high, 0, remaining_node_count);
}

}  // namespace lehr
