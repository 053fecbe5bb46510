#include "trainers/kernels/gemm.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "trainers/kernels/gemm.cpp"
#include <hwy/foreach_target.h>

#include "trainers/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lehr::HWY_NAMESPACE {
namespace {

// A tile's accumulators use all vector registers that its operands leave free. AVX-512 has 32
// registers, and the other targets 16.
constexpr Index kMaxTileVectors = kLanes == 16 ? 4 : 2;
constexpr Index get_tile_row_count(Index vector_count) {
  if (vector_count == kMaxTileVectors) return 6;
  return vector_count == 1 ? 10 : 8;
}

// The size of the block of `b` that a column of tiles reads, chosen to stay in the L1 cache.
constexpr Index kL1BlockFloats = 6144;

/// One tile width of output columns, starting at `column`, for k in [depth_begin, depth_end).
struct Panel {
  Index column;
  Index depth_begin;
  Index depth_end;
  std::span<const float> prefetch;
};

template <Index kVectorCount, Index kRowCount, bool kPrefetches>
HWY_INLINE void multiply_tile(const GemmArgs& args, const Panel& panel, Index row,
                              Prefetcher& prefetcher) {
  std::array<const float*, kRowCount> a{};
  std::array<std::array<Vector, kVectorCount>, kRowCount> sums{};
  HWY_UNROLL(10)
  for (Index i = 0; i < kRowCount; ++i) a[i] = args.a + args.a_rows[row + i];

  const float* b = args.b + panel.column;
  HWY_ASSUME(panel.depth_begin < panel.depth_end);
  for (Index k = panel.depth_begin; k < panel.depth_end; ++k) {
    std::array<Vector, kVectorCount> b_values{};
    for (Index j = 0; j < kVectorCount; ++j) b_values[j] = load(b + args.b_rows[k] + j * kLanes);
    const Index column = args.a_columns[k];
    if constexpr (kPrefetches) prefetcher.prefetch_next();
    HWY_UNROLL(10)
    for (Index i = 0; i < kRowCount; ++i) {
      const Vector a_value = broadcast(a[i][column]);
      for (Index j = 0; j < kVectorCount; ++j)
        sums[i][j] = hn::MulAdd(a_value, b_values[j], sums[i][j]);
    }
  }

  const bool accumulate = args.accumulate || panel.depth_begin > 0;
  const Index last_lane_count = args.column_count - panel.column - (kVectorCount - 1) * kLanes;
  float* c = args.c + row * args.c_stride + panel.column;
  HWY_UNROLL(10)
  for (Index i = 0; i < kRowCount; ++i, c += args.c_stride) {
    HWY_UNROLL(4)
    for (Index j = 0; j < kVectorCount; ++j) {
      float* destination = c + j * kLanes;
      store(accumulate ? hn::Add(sums[i][j], load(destination)) : sums[i][j], destination,
            j + 1 < kVectorCount ? kLanes : last_lane_count);
    }
  }
}

/// Computes the panel's rows from `row` onwards, with the widest and tallest tiles that fit.
template <Index kVectorCount, Index kRowCount = get_tile_row_count(kVectorCount)>
HWY_NOINLINE void multiply_panel(const GemmArgs& shared_args, Panel panel, Index row) {
  const GemmArgs args = shared_args;  // A local copy, which the stores cannot alias.
  const Index row_count = std::ssize(args.a_rows);
  Prefetcher prefetcher;
  if constexpr (kRowCount == get_tile_row_count(kVectorCount)) {
    if constexpr (kVectorCount > 1) {
      if (args.column_count - panel.column <= (kVectorCount - 1) * kLanes) {
        multiply_panel<kVectorCount - 1>(args, panel, row);
        return;
      }
    }
    if (!panel.prefetch.empty() && row_count >= kRowCount) {
      prefetcher =
          Prefetcher(panel.prefetch, row_count / kRowCount * (panel.depth_end - panel.depth_begin));
      for (; row + kRowCount <= row_count; row += kRowCount)
        multiply_tile<kVectorCount, kRowCount, true>(args, panel, row, prefetcher);
    }
  }
  for (; row + kRowCount <= row_count; row += kRowCount)
    multiply_tile<kVectorCount, kRowCount, false>(args, panel, row, prefetcher);
  if constexpr (kRowCount > 1) {
    if (row < row_count) multiply_panel<kVectorCount, kRowCount - 1>(args, panel, row);
  }
}

void run_gemm(const GemmArgs& args) {
  const Index depth = std::ssize(args.a_columns);
  const Index panel_width = std::min<Index>(args.column_count, kMaxTileVectors * kLanes);
  const Index block_count = hwy::DivCeil(depth * std::max(panel_width, kLanes), kL1BlockFloats);
  const Index block_depth = hwy::DivCeil(depth, block_count);
  const std::size_t prefetch_size =
      args.prefetch.empty()
          ? 0
          : args.prefetch.size() /
                (block_count * hwy::DivCeil(Index{args.column_count}, panel_width));
  const float* prefetch = args.prefetch.data();
  for (Index depth_begin = 0; depth_begin < depth; depth_begin += block_depth) {
    for (Index column = 0; column < args.column_count;
         column += panel_width, prefetch += prefetch_size) {
      multiply_panel<kMaxTileVectors>(args,
                                      {column,
                                       depth_begin,
                                       std::min(depth_begin + block_depth, depth),
                                       {prefetch, prefetch_size}},
                                      0);
    }
  }
}

void transpose_matrix(const float* source, Index source_stride, Index row_count, Index column_count,
                      float* destination, Index destination_stride) {
  // Interleaving row i with row i + kLanes / 2, log2(kLanes) times, transposes a square tile.
  for (Index row = 0; row < row_count; row += kLanes) {
    for (Index column = 0; column < column_count; column += kLanes) {
      std::array<Vector, kLanes> tile{};
      HWY_UNROLL(16)
      for (Index i = 0; i < kLanes; ++i) {
        tile[i] = load(source + std::min(row + i, row_count - 1) * source_stride + column);
      }
      HWY_UNROLL(4)
      for (Index distance = 1; distance < kLanes; distance *= 2) {
        std::array<Vector, kLanes> interleaved{};
        HWY_UNROLL(8)
        for (Index i = 0; i < kLanes / 2; ++i) {
          interleaved[2 * i] = hn::InterleaveWholeLower(kTag, tile[i], tile[i + kLanes / 2]);
          interleaved[2 * i + 1] = hn::InterleaveWholeUpper(kTag, tile[i], tile[i + kLanes / 2]);
        }
        tile = interleaved;
      }
      HWY_UNROLL(16)
      for (Index j = 0; j < kLanes; ++j) {
        if (column + j < column_count)
          store(tile[j], destination + (column + j) * destination_stride + row, row_count - row);
      }
    }
  }
}

}  // namespace
}  // namespace lehr::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lehr {

HWY_EXPORT(run_gemm);
HWY_EXPORT(transpose_matrix);

void run_gemm(const GemmArgs& args) { HWY_DYNAMIC_DISPATCH(run_gemm)(args); }

void transpose_matrix(const float* source, int source_stride, int row_count, int column_count,
                      float* destination, int destination_stride) {
  HWY_DYNAMIC_DISPATCH(transpose_matrix)(source, source_stride, row_count, column_count,
                                         destination, destination_stride);
}

}  // namespace lehr
#endif
