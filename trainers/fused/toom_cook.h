// The transform matrices of one-dimensional Toom-Cook (Winograd) convolution.
#pragma once

#include <vector>

namespace lehr {

/// A dense row-major matrix.
struct TransformMatrix {
  int row_count = 0;
  int column_count = 0;
  std::vector<float> values =
      std::vector<float>(static_cast<std::size_t>(row_count) * column_count);

  TransformMatrix make_transpose() const;
};

/// Convolves a filter g with samples d using only point_count = output_count + tap_count - 1
/// multiplications: y = output_transform^T ((filter_transform g) * (input_transform d)), where * is
/// the element-wise product.
struct ToomCookMatrices {
  TransformMatrix input_transform;   ///< [point][point]
  TransformMatrix filter_transform;  ///< [point][tap]
  TransformMatrix output_transform;  ///< [point][output]

  /// point_count must be at most 8. The rounding error grows quickly beyond that.
  ToomCookMatrices(int output_count, int tap_count);
};

}  // namespace lehr
