// Dense linear algebra of the optimizer's models. It instantiates Eigen's algorithms once.
#pragma once

#include <Eigen/Core>

namespace lehr {

/// Returns a * b.
Eigen::MatrixXd multiply_matrices(const Eigen::MatrixXd& a, const Eigen::MatrixXd& b);

/// Returns the lower triangle of rows * rows'. The rest is 0.
Eigen::MatrixXd compute_gram_matrix(const Eigen::MatrixXd& rows);

/// The factorization L * L' of a symmetric matrix.
class CholeskyFactor {
 public:
  /// Reads only the lower triangle of `matrix`.
  explicit CholeskyFactor(Eigen::MatrixXd matrix);

  /// If this is false, the results of the other methods are meaningless.
  bool is_positive_definite() const { return is_positive_definite_; }
  /// Returns a matrix whose lower triangle is L.
  const Eigen::MatrixXd& get_lower() const { return lower_; }
  /// Returns matrix^-1 * vector.
  Eigen::VectorXd solve(const Eigen::VectorXd& vector) const;
  /// Returns L^-1 * vector.
  Eigen::VectorXd solve_lower(const Eigen::VectorXd& vector) const;
  /// Returns L'^-1 * vector. For a standard normal `vector`, its covariance is matrix^-1.
  Eigen::VectorXd solve_upper(const Eigen::VectorXd& vector) const;
  /// Returns a matrix whose lower triangle is that of matrix^-1.
  Eigen::MatrixXd compute_inverse() const;

 private:
  Eigen::MatrixXd lower_;
  bool is_positive_definite_;
};

/// The factorization vectors * diag(values) * vectors' of a symmetric matrix.
struct EigenDecomposition {
  explicit EigenDecomposition(const Eigen::MatrixXd& matrix);

  /// Returns the matrix that has the same eigenvectors, and the eigenvalues `new_values`.
  Eigen::MatrixXd compose_matrix(const Eigen::ArrayXd& new_values) const;

  Eigen::ArrayXd values;  ///< In ascending order.
  Eigen::MatrixXd vectors;
};

}  // namespace lehr
