// Sampling and moves within the solution set of linear constraints.
#pragma once

#include <optional>
#include <vector>

#include "search_spaces/linear_program.h"
#include "search_spaces/linearization.h"

namespace lehr {

/// Its variables are the axes that occur in the constraints: the coordinate of a continuous axis,
/// and the step count of a stepped one. Other axes of a point are never changed. Points move only
/// along sparse directions that preserve the equalities and keep step counts integral.
class Polytope {
 public:
  /// Returns std::nullopt if no solution is found. `constraints` may be empty.
  static std::optional<Polytope> create(const Space& space,
                                        const std::vector<LinearConstraint>& constraints);

  bool has_variables() const { return !variables_.empty(); }
  bool has_equality() const { return system_.equalities.rows() > 0; }

  /// Sets the variables of `point` by a hit-and-run walk from the center. The walk's stationary
  /// distribution is uniform on each axis's scale.
  void sample_variables(Point& point, Random& random) const;
  /// Starts at `from`, which must be in the polytope, and moves each variable that differs in
  /// `target` as close to that value as one random direction allows. Stores the result in `target`.
  void move_variables(const Point& from, Point& target, Random& random) const;

 private:
  struct Variable {
    std::size_t axis;
    Domain domain;
  };
  /// The nonzero entries of a vector, as pairs of index and value.
  using SparseEntries = std::vector<std::pair<Eigen::Index, double>>;
  struct Direction {
    SparseEntries variable_rates;  // The first is the leading variable's, and is positive.
    SparseEntries inequality_rates;
    bool needs_integer_length = false;
  };
  struct WalkState {
    Eigen::VectorXd values;
    Eigen::VectorXd slacks;  // One per inequality.
  };

  void build_system(const Space& space, const std::vector<LinearConstraint>& constraints);
  std::optional<Direction> sample_direction(Eigen::Index leading_index, Random& random) const;
  double to_coordinate(Eigen::Index index, double value) const;
  double to_value(Eigen::Index index, double coordinate) const;
  WalkState make_state(const Eigen::VectorXd& values) const;
  std::pair<double, double> compute_length_range(const WalkState& state,
                                                 const Direction& direction) const;
  void apply_step(WalkState& state, const Direction& direction, double length) const;
  void apply_random_step(WalkState& state, const Direction& direction, Random& random) const;
  void store_values(Eigen::VectorXd values, Point& point) const;

  std::vector<Variable> variables_;
  LinearSystem system_;
  Eigen::VectorXd relative_margins_;  // One per inequality.
  Eigen::VectorXd center_;
  std::vector<std::vector<Direction>> directions_;  // Indexed by the leading variable.
};

}  // namespace lehr
