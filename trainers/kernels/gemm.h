// The general matrix multiplication (GEMM) of the forward and backward passes of every convolution
// and dense layer, and matrix transposition.
#pragma once

#include <span>

namespace lehr {

/// c[m][n] = sum over k of a[a_rows[m] + a_columns[k]] * b[b_rows[k] + n].
///
/// The offset tables let rows of `a` overlap, so a convolution is an implicit GEMM with no im2col
/// copy of its input. Swapping `a_rows` and `a_columns` transposes `a`.
struct GemmArgs {
  const float* a = nullptr;
  std::span<const int> a_rows;
  std::span<const int> a_columns;  ///< Must not be empty.
  const float* b = nullptr;
  const int* b_rows = nullptr;  ///< One entry for each of `a_columns`.
  float* c = nullptr;
  int column_count = 0;         ///< Of `b` and `c`.
  int c_stride = column_count;  ///< The row stride of `c`.
  bool accumulate = false;      ///< Adds to `c` instead of overwriting it.
  /// Data that the caller needs next and that is probably not cached. The inner loop prefetches it
  /// one cache line at a time, which overlaps memory traffic with arithmetic.
  std::span<const float> prefetch;
};

void run_gemm(const GemmArgs& args);

/// destination[j * destination_stride + i] = source[i * source_stride + j],
/// for i < row_count and j < column_count.
void transpose_matrix(const float* source, int source_stride, int row_count, int column_count,
                      float* destination, int destination_stride);

}  // namespace lehr
