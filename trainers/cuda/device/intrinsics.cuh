// The hardware operations of the device code. The tests' emulator implements the same names.
#pragma once

#include <array>

#define LEHR_DEVICE __device__ __forceinline__

namespace lehr::cuda {

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
inline constexpr bool kHasTf32 = false;
#else
inline constexpr bool kHasTf32 = true;
#endif
inline constexpr unsigned kAllLanes = ~0U;

LEHR_DEVICE unsigned get_thread_index() { return threadIdx.x; }
LEHR_DEVICE void synchronize_block() { __syncthreads(); }

/// Tasks are read from shared memory, so the compiler cannot infer where their pointers point.
template <typename T>
LEHR_DEVICE T* assume_global(T* pointer) {
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

LEHR_DEVICE float shuffle_xor(float value, int lane_mask) {
  return __shfl_xor_sync(kAllLanes, value, lane_mask);
}

LEHR_DEVICE float truncate_to_tf32(float value) {
  return __uint_as_float(__float_as_uint(value) & 0xffffe000U);
}

/// One mma.m16n8k8. Turing has no TF32, and computes the same fragments in float32.
LEHR_DEVICE void multiply_tile(std::array<float, 4>& sums, const std::array<float, 4>& left,
                               const std::array<float, 2>& right) {
  if constexpr (kHasTf32) {
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(__float_as_uint(left[0])), "r"(__float_as_uint(left[1])),
          "r"(__float_as_uint(left[2])), "r"(__float_as_uint(left[3])),
          "r"(__float_as_uint(right[0])), "r"(__float_as_uint(right[1])));
  } else {
    const int member = threadIdx.x % 4;
#pragma unroll 1
    for (int source = 0; source < 4; ++source) {
#pragma unroll
      for (int k = 0; k < 2; ++k) {
        const float upper = __shfl_sync(kAllLanes, left[2 * k], source, 4);
        const float lower = __shfl_sync(kAllLanes, left[2 * k + 1], source, 4);
#pragma unroll
        for (int c = 0; c < 2; ++c) {
          const float factor = __shfl_sync(kAllLanes, right[k], 4 * (2 * member + c) + source);
          sums[c] += upper * factor;
          sums[2 + c] += lower * factor;
        }
      }
    }
  }
}

/// primitives.h documents the fragments.
template <typename Sums, typename Left, typename Right>
LEHR_DEVICE void multiply_tf32(Sums& sums, const Left& left, const Right& right) {
#pragma unroll
  for (std::size_t i = 0; i < left.size(); ++i) {
#pragma unroll
    for (std::size_t j = 0; j < right.size(); ++j) multiply_tile(sums[i][j], left[i], right[j]);
  }
}

}  // namespace lehr::cuda
