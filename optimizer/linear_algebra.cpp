#include "optimizer/linear_algebra.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <algorithm>
#include <utility>

namespace lehr {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

MatrixXd multiply_matrices(const MatrixXd& a, const MatrixXd& b) { return a * b; }

MatrixXd compute_gram_matrix(const MatrixXd& rows) {
  MatrixXd gram = MatrixXd::Zero(rows.rows(), rows.rows());
  gram.selfadjointView<Eigen::Lower>().rankUpdate(rows);
  return gram;
}

CholeskyFactor::CholeskyFactor(MatrixXd matrix)
    : lower_(std::move(matrix)),
      is_positive_definite_(Eigen::LLT<Eigen::Ref<MatrixXd>>(lower_).info() == Eigen::Success) {}

VectorXd CholeskyFactor::solve(const VectorXd& vector) const {
  return solve_upper(solve_lower(vector));
}

VectorXd CholeskyFactor::solve_lower(const VectorXd& vector) const {
  return lower_.triangularView<Eigen::Lower>().solve(vector);
}

VectorXd CholeskyFactor::solve_upper(const VectorXd& vector) const {
  return lower_.transpose().triangularView<Eigen::Upper>().solve(vector);
}

MatrixXd CholeskyFactor::compute_inverse() const {
  // Each block of columns needs only the trailing part of L, which saves two thirds of the work.
  constexpr Index kBlockWidth = 16;
  MatrixXd inverse = MatrixXd::Identity(lower_.rows(), lower_.rows());
  for (Index remaining = lower_.rows(); remaining > 0; remaining -= kBlockWidth) {
    const auto factor = lower_.bottomRightCorner(remaining, remaining);
    auto columns =
        inverse.bottomRightCorner(remaining, remaining).leftCols(std::min(kBlockWidth, remaining));
    factor.triangularView<Eigen::Lower>().solveInPlace(columns);
    factor.transpose().triangularView<Eigen::Upper>().solveInPlace(columns);
  }
  return inverse;
}

EigenDecomposition::EigenDecomposition(const MatrixXd& matrix) {
  const Eigen::SelfAdjointEigenSolver<MatrixXd> solver(matrix);
  values = solver.eigenvalues();
  vectors = solver.eigenvectors();
}

MatrixXd EigenDecomposition::compose_matrix(const Eigen::ArrayXd& new_values) const {
  return multiply_matrices(vectors * new_values.matrix().asDiagonal(), vectors.transpose());
}

}  // namespace lehr
