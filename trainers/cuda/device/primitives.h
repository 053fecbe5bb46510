// Vector accesses and warp-level operations of the device code.
//
// The headers of this directory compile with nvcc and, for the tests, with a host compiler. The
// includer first declares the hardware operations of intrinsics.cuh.
#pragma once

#include <algorithm>
#include <cmath>

#include "trainers/cuda/tasks.h"

namespace lehr::cuda {

template <int Size>
struct alignas(sizeof(float) * Size) Vector : std::array<float, Size> {};
using Vector2 = Vector<2>;
using Vector4 = Vector<kVectorSize>;

template <int Size>
LEHR_DEVICE Vector<Size> load(const float* data, int offset) {
  return *reinterpret_cast<const Vector<Size>*>(assume_global(data) + offset);
}

template <int Size>
LEHR_DEVICE void store(float* data, int offset, const Vector<Size>& values) {
  *reinterpret_cast<Vector<Size>*>(assume_global(data) + offset) = values;
}

LEHR_DEVICE float load_scalar(const float* data, int offset) { return assume_global(data)[offset]; }

template <int Size>
LEHR_DEVICE void accumulate(Vector<Size>& sums, const Vector<Size>& values) {
  for (int i = 0; i < Size; ++i) sums[i] += values[i];
}

/// The block's shared memory. Its contents are undefined at the start of a task.
using Scratch = std::array<float, kScratchSize>;

template <int Size>
LEHR_DEVICE Vector<Size>& get_vector(Scratch& scratch, int offset) {
  return *reinterpret_cast<Vector<Size>*>(&scratch[offset]);
}

LEHR_DEVICE int get_thread() { return static_cast<int>(get_thread_index()); }
LEHR_DEVICE int get_warp() { return static_cast<int>(get_thread_index() / kWarpSize); }
LEHR_DEVICE int get_lane() { return static_cast<int>(get_thread_index() % kWarpSize); }
/// Tensor-core fragments divide a warp into 8 groups of 4 members.
LEHR_DEVICE int get_group() { return get_lane() / 4; }
LEHR_DEVICE int get_member() { return static_cast<int>(get_thread_index() % 4); }

/// Sums over the lanes whose indices differ only in the bits from `first_bit` up to `end_bit`.
LEHR_DEVICE float sum_lanes(float value, int first_bit, int end_bit) {
#pragma unroll
  for (int bit = first_bit; bit < end_bit; bit *= 2) value += shuffle_xor(value, bit);
  return value;
}

LEHR_DEVICE float sum_group(float value) { return sum_lanes(value, 1, 4); }

/// Unlike fmaxf, this propagates NaN.
LEHR_DEVICE float apply_relu(float value) { return value < 0 ? 0 : value; }

/// Operands of a product of (16 * RowTiles) x 8 by 8 x (8 * ColumnTiles), spread over a warp:
/// - left[i][2 * k + r] is row `group + 8 * r` of tile i, at depth `member + 4 * k`;
/// - right[j][k] is column `group` of tile j, at the same depth;
/// - sums[i][j][2 * r + c] is row `group + 8 * r` and column `2 * member + c`.
template <std::size_t RowTiles>
using LeftFragment = std::array<std::array<float, 4>, RowTiles>;
template <std::size_t ColumnTiles>
using RightFragment = std::array<std::array<float, 2>, ColumnTiles>;
template <std::size_t RowTiles, std::size_t ColumnTiles>
using SumFragment = std::array<std::array<std::array<float, 4>, ColumnTiles>, RowTiles>;

template <typename Fragment, typename Function>
LEHR_DEVICE Fragment transform(Fragment fragment, Function function) {
#pragma unroll
  for (std::size_t i = 0; i < fragment.size(); ++i) {
#pragma unroll
    for (std::size_t j = 0; j < fragment[i].size(); ++j) fragment[i][j] = function(fragment[i][j]);
  }
  return fragment;
}

/// Tensor cores truncate their operands to TF32's 10 mantissa bits, which removes 2^-11 / (2 ln 2)
/// of a value on average. This factor adds that first. It takes one instruction where rounding
/// takes three, and preserves NaN.
LEHR_DEVICE float get_operand_scale(bool is_precise) {
  return kHasTf32 && !is_precise ? 1.000352F : 1;
}

/// Adds left * right to `sums`. Both must have been multiplied by get_operand_scale(). With
/// `is_precise`, two more products add the truncated remainders, for float32 accuracy.
template <std::size_t RowTiles, std::size_t ColumnTiles>
LEHR_DEVICE void multiply(SumFragment<RowTiles, ColumnTiles>& sums,
                          const LeftFragment<RowTiles>& left,
                          const RightFragment<ColumnTiles>& right, bool is_precise) {
  multiply_tf32(sums, left, right);
  if (!kHasTf32 || !is_precise) return;
  const auto get_remainder = [](float value) { return value - truncate_to_tf32(value); };
  multiply_tf32(sums, transform(left, get_remainder), right);
  multiply_tf32(sums, left, transform(right, get_remainder));
}

}  // namespace lehr::cuda
