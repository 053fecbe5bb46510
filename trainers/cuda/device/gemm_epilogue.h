// The GEMM epilogue: bias, ReLU, masking and column sums, or a solver update.
#pragma once

#include "trainers/cuda/device/solver.h"

namespace lehr::cuda {

/// The part of a product that is in shared memory, as [depth warp][row][kScratchRowStride].
struct BlockTile {
  int first_row = 0;
  int row_count = 0;
  int first_column = 0;
  int row_block = 0;
  int split = 0;
  bool is_first_of_block = true;
};

/// A thread takes one vector of columns in every row_step-th row of the tile.
struct EpilogueThread {
  int column = 0;  ///< Within the tile, like first_row and end_row.
  int first_row = 0;
  int end_row = 0;
  int row_step = 0;
  int column_offset = 0;
};

/// A thread issues the loads of this many rows together, so that their latencies overlap.
inline constexpr int kEpilogueRows = 4;

LEHR_DEVICE Vector4 sum_warp_tiles(const BlockTile& tile, int row, int column, Scratch& scratch) {
  Vector4 sums{};
#pragma unroll 1
  for (; row < kWarpsPerBlock * Gemm::kTileRows; row += tile.row_count)
    accumulate(sums, get_vector<kVectorSize>(scratch, row * kScratchRowStride + column));
  return sums;
}

LEHR_DEVICE void update_tile(const Gemm& gemm, const BlockTile& tile, const EpilogueThread& thread,
                             Scratch& scratch) {
  const OptimizerStep update = *gemm.solver.update;
  float* data = gemm.output.data;
  const int value_count = gemm.solver.value_count;
#pragma unroll 1
  for (int first = thread.first_row; first < thread.end_row;
       first += kEpilogueRows * thread.row_step) {
    std::array<int, kEpilogueRows> offsets{};
    std::array<ParameterState<kVectorSize>, kEpilogueRows> states{};
#pragma unroll
    for (int i = 0; i < kEpilogueRows; ++i) {
      const int row = first + i * thread.row_step;
      offsets[i] = gemm.output.rows.get_offset(tile.first_row + row) + thread.column_offset;
      if (row < thread.end_row)
        states[i] = load_parameters<kVectorSize>(data, offsets[i], value_count);
    }
#pragma unroll
    for (int i = 0; i < kEpilogueRows; ++i) {
      const int row = first + i * thread.row_step;
      if (row >= thread.end_row) break;
      update_parameters(data, offsets[i], value_count, update, states[i],
                        sum_warp_tiles(tile, row, thread.column, scratch));
    }
  }
}

struct ColumnSums {
  Vector4 values{};
  Vector4 products{};
};

/// The epilogue's inputs for one vector of outputs.
struct OutputContext {
  int offset = 0;
  Vector4 mask{{1, 1, 1, 1}};
  Vector4 normalized{};
};

LEHR_DEVICE void store_output(const Gemm& gemm, const OutputContext& context, const Vector4& bias,
                              Vector4 values, ColumnSums& sums) {
#pragma unroll
  for (int j = 0; j < kVectorSize; ++j) {
    values[j] += gemm.bias_factor * bias[j];
    if (gemm.has_relu) values[j] = apply_relu(values[j]);
    if (context.mask[j] <= 0) values[j] = 0;
    sums.values[j] += values[j];
    sums.products[j] +=
        values[j] * (gemm.normalized != nullptr ? context.normalized[j] : values[j]);
  }
  store(gemm.output.data, context.offset, values);
}

LEHR_DEVICE ColumnSums store_tile(const Gemm& gemm, const BlockTile& tile,
                                  const EpilogueThread& thread, Scratch& scratch) {
  ColumnSums sums;
  Vector4 bias{};
  if (gemm.bias != nullptr && thread.end_row > 0)
    bias = load<kVectorSize>(gemm.bias, tile.first_column + thread.column);
#pragma unroll 1
  for (int first = thread.first_row; first < thread.end_row;
       first += kEpilogueRows * thread.row_step) {
    std::array<OutputContext, kEpilogueRows> contexts{};
#pragma unroll
    for (int i = 0; i < kEpilogueRows; ++i) {
      const int row = first + i * thread.row_step;
      if (row >= thread.end_row) break;
      OutputContext& context = contexts[i];
      context.offset = gemm.output.rows.get_offset(tile.first_row + row) + thread.column_offset;
      if (gemm.mask != nullptr) context.mask = load<kVectorSize>(gemm.mask, context.offset);
      if (gemm.normalized != nullptr)
        context.normalized = load<kVectorSize>(gemm.normalized, context.offset);
    }
#pragma unroll
    for (int i = 0; i < kEpilogueRows; ++i) {
      const int row = first + i * thread.row_step;
      if (row >= thread.end_row) break;
      store_output(gemm, contexts[i], bias, sum_warp_tiles(tile, row, thread.column, scratch),
                   sums);
    }
  }
  return sums;
}

/// Adds the threads' sums in a fixed order, so that results are reproducible.
LEHR_DEVICE void store_column_sums(const Gemm& gemm, const BlockTile& tile,
                                   const EpilogueThread& thread, const ColumnSums& sums,
                                   Scratch& scratch) {
  synchronize_block();
  const int row_stride = 2 * gemm.tile_columns;
  const int offset = thread.first_row * row_stride + thread.column;
  get_vector<kVectorSize>(scratch, offset) = sums.values;
  get_vector<kVectorSize>(scratch, offset + gemm.tile_columns) = sums.products;
  synchronize_block();
  const int kind = get_thread() < gemm.tile_columns ? 0 : 1;
  const int column = tile.first_column + get_thread() - kind * gemm.tile_columns;
  if (get_thread() >= row_stride || column >= gemm.column_count) return;
  float& total =
      assume_global(gemm.column_sums)[(tile.row_block * gemm.column_count + column) * 2 + kind];
  float sum = tile.is_first_of_block ? 0 : total;
#pragma unroll 16
  for (int row = 0; row < thread.row_step; ++row) sum += scratch[row * row_stride + get_thread()];
  total = sum;
}

LEHR_DEVICE void run_epilogue(const Gemm& gemm, const BlockTile& tile, Scratch& scratch) {
  const int vector_shift = gemm.tile_columns == 16 ? 2 : 3;  // log2 of the vectors in a row.
  const int first_row = get_thread() >> vector_shift;
  const int column = (get_thread() - (first_row << vector_shift)) * kVectorSize;
  const bool has_column = tile.first_column + column < gemm.column_count;
  const EpilogueThread thread{
      .column = column,
      .first_row = first_row,
      .end_row = has_column ? std::min(tile.row_count, gemm.row_count - tile.first_row) : 0,
      .row_step = kThreadsPerBlock >> vector_shift,
      .column_offset = gemm.output.columns.get_offset(tile.first_column + column) +
                       tile.split * gemm.row_count * gemm.column_count};
  if (gemm.solver.update != nullptr) {
    update_tile(gemm, tile, thread, scratch);
    return;
  }
  const ColumnSums sums = store_tile(gemm, tile, thread, scratch);
  if (gemm.column_sums != nullptr) store_column_sums(gemm, tile, thread, sums, scratch);
}

}  // namespace lehr::cuda
