// The implicit GEMM on tensor cores. Operands are loaded from global memory directly into
// fragments: rows, columns and depth may be permuted within a tile, so each lane loads a contiguous
// vector. The warps store their tiles in shared memory, where the epilogue adds them in a fixed
// order.
#pragma once

#include "trainers/cuda/device/gemm_epilogue.h"

namespace lehr::cuda {

/// Loads a lane's `Count` rows of an operand, at kVectorSize consecutive depths. Indices out of
/// range are clamped, so that no load needs a branch.
template <Contiguity Along, int Count>
class OperandLoader {
 public:
  /// The lane's rows are `first_row + i * row_step`.
  LEHR_DEVICE OperandLoader(const Matrix& matrix, int first_row, int row_step, int row_count)
      : depths_(matrix.columns) {
    const IndexMap rows = matrix.rows;
    const int last_row = row_count - (Along == Contiguity::outer ? Count : 1);
#pragma unroll
    for (int i = 0; i < kPointerCount; ++i)
      rows_[i] = matrix.data + rows.get_offset(std::min(first_row + i * row_step, last_row));
  }

  LEHR_DEVICE std::array<Vector4, Count> load_values(int first_depth, int end_depth) const {
    std::array<Vector4, Count> values{};
    if constexpr (Along == Contiguity::depth) {
      const int offset = depths_.get_offset(std::min(first_depth, end_depth - kVectorSize));
#pragma unroll
      for (int i = 0; i < Count; ++i) values[i] = load<kVectorSize>(rows_[i], offset);
    } else {
#pragma unroll
      for (int k = 0; k < kVectorSize; ++k) {
        const Vector<Count> column =
            load_column(depths_.get_offset(std::min(first_depth + k, end_depth - 1)));
#pragma unroll
        for (int i = 0; i < Count; ++i) values[i][k] = column[i];
      }
    }
    return values;
  }

 private:
  static constexpr int kPointerCount = Along == Contiguity::outer ? 1 : Count;

  LEHR_DEVICE Vector<Count> load_column(int offset) const {
    if constexpr (Along == Contiguity::outer) return load<Count>(rows_[0], offset);
    Vector<Count> column{};
#pragma unroll
    for (int i = 0; i < kPointerCount; ++i) column[i] = load_scalar(rows_[i], offset);
    return column;
  }

  IndexMap depths_;
  std::array<const float*, kPointerCount> rows_{};
};

/// The part of a product that one warp computes.
struct WarpTile {
  int first_row = 0;
  int first_column = 0;
  int first_depth = 0;
  int end_depth = 0;
};

/// Leaves the tile in the warp's kTileRows rows of `scratch`.
template <Contiguity Left, Contiguity Right, int ColumnTiles>
LEHR_DEVICE void multiply_warp_tile(const Gemm& gemm, const WarpTile& tile, Scratch& scratch) {
  // Adjacent groups take adjacent rows, unless a lane's own rows must be adjacent.
  constexpr int kRowStep = Left == Contiguity::outer ? 1 : 8;
  const int lane_row = get_group() * (Left == Contiguity::outer ? 4 : 1);
  const OperandLoader<Left, 4> left(gemm.left, tile.first_row + lane_row, kRowStep,
                                    gemm.left_row_count);
  const OperandLoader<Right, ColumnTiles> right(
      gemm.right, tile.first_column + ColumnTiles * get_group(), 1, gemm.column_count);

  const bool is_precise = gemm.is_precise;
  const float scale = get_operand_scale(is_precise);
  const int rows_before_ones = gemm.left_row_count - tile.first_row - lane_row;
  const auto scale_left = [&](float value, int i) {
    const int row = Left == Contiguity::outer ? 0 : i * kRowStep;
    return Left == Contiguity::depth || row < rows_before_ones ? scale * value : 1;
  };

  SumFragment<2, ColumnTiles> sums{};
  const int depth_step = Gemm::kTileDepth * kWarpsPerBlock >> gemm.row_warp_shift;
#pragma unroll 1
  for (int depth = tile.first_depth; depth < tile.end_depth; depth += depth_step) {
    const int lane_depth = depth + kVectorSize * get_member();
    const auto rows = left.load_values(lane_depth, tile.end_depth);
    const auto columns = right.load_values(lane_depth, tile.end_depth);
#pragma unroll
    for (int k = 0; k < kVectorSize; k += 2) {
      LeftFragment<2> left_fragment{};
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const int row = i / 2;
        left_fragment[row / 2][i % 2 * 2 + row % 2] = scale_left(rows[row][k + i % 2], row);
      }
      RightFragment<ColumnTiles> right_fragment{};
#pragma unroll
      for (int i = 0; i < 2 * ColumnTiles; ++i) {
        const float factor = lane_depth + k + i % 2 < tile.end_depth ? scale : 0;
        right_fragment[i / 2][i % 2] = factor * columns[i / 2][k + i % 2];
      }
      multiply(sums, left_fragment, right_fragment, is_precise);
    }
  }

#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const int row = i / 2;
    const int column = i % 2;
    Vector<ColumnTiles> values{};
#pragma unroll
    for (int j = 0; j < ColumnTiles; ++j) values[j] = sums[row / 2][j][2 * (row % 2) + column];
    get_vector<ColumnTiles>(
        scratch, (get_warp() * Gemm::kTileRows + lane_row + row * kRowStep) * kScratchRowStride +
                     ColumnTiles * (2 * get_member() + column)) = values;
  }
}

template <int ColumnTiles>
LEHR_DEVICE void dispatch_warp_tile(const Gemm& gemm, const WarpTile& tile, Scratch& scratch) {
  using enum Contiguity;
  if (gemm.right_contiguity == depth) {
    multiply_warp_tile<depth, depth, ColumnTiles>(gemm, tile, scratch);
  } else if (gemm.left_contiguity == depth) {
    multiply_warp_tile<depth, outer, ColumnTiles>(gemm, tile, scratch);
  } else if (gemm.left_contiguity == outer) {
    multiply_warp_tile<outer, outer, ColumnTiles>(gemm, tile, scratch);
  } else {
    multiply_warp_tile<none, outer, ColumnTiles>(gemm, tile, scratch);
  }
}

/// Blocks are ordered [split][row block][column tile]. A block takes every row_block_count-th
/// group of rows, so the number of column sums is bounded.
LEHR_DEVICE void run_task(const Gemm& gemm, int block, Scratch& scratch) {
  const int block_row = gemm.column_tile_divisor.divide(block);
  const int first_column = (block - block_row * gemm.column_tile_count) * gemm.tile_columns;
  const int split = gemm.row_block_divisor.divide(block_row);
  const int row_block = block_row - split * gemm.row_block_count;
  const int depth_warp = get_warp() >> gemm.row_warp_shift;
  const int row_warp = get_warp() - (depth_warp << gemm.row_warp_shift);
  const int group_rows = Gemm::kTileRows << gemm.row_warp_shift;

#pragma unroll 1
  for (int row = row_block * group_rows; row < gemm.row_count;
       row += gemm.row_block_count * group_rows) {
    const bool is_first_group = row == row_block * group_rows;
    if (!is_first_group) synchronize_block();
    const WarpTile tile{.first_row = row + row_warp * Gemm::kTileRows,
                        .first_column = first_column,
                        .first_depth = split * gemm.depth_per_split + depth_warp * Gemm::kTileDepth,
                        .end_depth = std::min(gemm.depth, (split + 1) * gemm.depth_per_split)};
    if (tile.first_row < gemm.row_count) {
      if (gemm.tile_columns == 16) {
        dispatch_warp_tile<2>(gemm, tile, scratch);
      } else {
        dispatch_warp_tile<4>(gemm, tile, scratch);
      }
    }
    synchronize_block();
    run_epilogue(gemm, {row, group_rows, first_column, row_block, split, is_first_group}, scratch);
  }
}

}  // namespace lehr::cuda
