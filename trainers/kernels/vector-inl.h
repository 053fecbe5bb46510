// SIMD types and helpers shared by the kernels. Highway includes this once per instruction set.
#if defined(LEHR_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LEHR_VECTOR_INL_H
#undef LEHR_VECTOR_INL_H
#else
#define LEHR_VECTOR_INL_H
#endif

#include <hwy/highway.h>

#include <bit>
#include <cstddef>
#include <cstdint>

#include "trainers/kernels/buffer.h"

HWY_BEFORE_NAMESPACE();
namespace lehr::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Index = std::ptrdiff_t;
using Tag = hn::CappedTag<float, kMaxVectorLanes>;
using Vector = hn::Vec<Tag>;

inline constexpr Tag kTag;
inline constexpr Index kLanes = hn::MaxLanes(kTag);

HWY_INLINE Vector make_zero_vector() { return hn::Zero(kTag); }
HWY_INLINE Vector broadcast(float value) { return hn::Set(kTag, value); }
HWY_INLINE Vector load(const float* source) { return hn::LoadU(kTag, source); }

/// Stores the first min(max_lanes, kLanes) lanes.
HWY_INLINE void store(Vector value, float* destination, Index max_lanes = kLanes) {
  if (HWY_LIKELY(max_lanes >= kLanes)) {
    hn::StoreU(value, kTag, destination);
  } else {
    hn::StoreN(value, kTag, destination, max_lanes);
  }
}

/// Prefetches `array` into the L2 cache, spread over `iteration_count` calls of prefetch_next().
/// One cache line per loop iteration is free, whereas a burst of prefetches stalls the arithmetic.
class Prefetcher {
 public:
  Prefetcher() = default;
  Prefetcher(std::span<const float> array, Index iteration_count)
      : address_(std::bit_cast<std::uintptr_t>(array.data())),
        stride_bytes_(array.size_bytes() / iteration_count) {}

  HWY_INLINE void prefetch_next() {
    __builtin_prefetch(std::bit_cast<void*>(address_ += stride_bytes_), 0, 2);
  }

 private:
  std::uintptr_t address_ = 0;
  std::uintptr_t stride_bytes_ = 0;
};

}  // namespace lehr::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
