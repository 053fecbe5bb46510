#include "trainers/fused/toom_cook.h"

#include <array>
#include <cmath>

namespace lehr {
namespace {

// The finite interpolation points. The last point of every set is infinity.
constexpr std::array kFinitePoints{0.0, 1.0, -1.0, 0.5, -2.0, 2.0, -0.5};

/// The Vandermonde matrix: row p evaluates a polynomial with `term_count` coefficients at point p.
TransformMatrix make_evaluation_matrix(int point_count, int term_count) {
  TransformMatrix matrix{point_count, term_count};
  for (int p = 0; p + 1 < point_count; ++p) {
    for (int j = 0; j < term_count; ++j) {
      matrix.values[p * term_count + j] = static_cast<float>(std::pow(kFinitePoints.at(p), j));
    }
  }
  matrix.values.back() = 1;
  return matrix;
}

/// Row p holds the coefficients of the Lagrange polynomial that is 1 at point p and 0 at the
/// others.
TransformMatrix make_interpolation_matrix(int point_count) {
  TransformMatrix matrix{point_count, point_count};
  for (int p = 0; p < point_count; ++p) {
    std::vector<double> coefficients(point_count);
    coefficients[0] = 1;
    for (int q = 0; q + 1 < point_count; ++q) {
      if (q == p) continue;
      const double root = kFinitePoints.at(q);
      const double divisor = p + 1 < point_count ? kFinitePoints.at(p) - root : 1;
      for (int j = point_count - 1; j >= 0; --j) {
        coefficients[j] = ((j > 0 ? coefficients[j - 1] : 0) - root * coefficients[j]) / divisor;
      }
    }
    for (int j = 0; j < point_count; ++j)
      matrix.values[p * point_count + j] = static_cast<float>(coefficients[j]);
  }
  return matrix;
}

}  // namespace

TransformMatrix TransformMatrix::make_transpose() const {
  TransformMatrix transposed{column_count, row_count};
  for (int i = 0; i < row_count; ++i) {
    for (int j = 0; j < column_count; ++j)
      transposed.values[j * row_count + i] = values[i * column_count + j];
  }
  return transposed;
}

ToomCookMatrices::ToomCookMatrices(int output_count, int tap_count)
    : input_transform(make_interpolation_matrix(output_count + tap_count - 1)),
      filter_transform(make_evaluation_matrix(input_transform.row_count, tap_count)),
      output_transform(make_evaluation_matrix(input_transform.row_count, output_count)) {}

}  // namespace lehr
