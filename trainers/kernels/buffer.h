// Aligned, padded float buffers and offset tables for the SIMD kernels.
#pragma once

#include <hwy/aligned_allocator.h>

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace lehr {

/// The lane count of the widest float vector that any kernel uses.
inline constexpr int kMaxVectorLanes = 16;

/// Rounds `count` up to a multiple of kMaxVectorLanes.
inline int round_up_to_vector(int count) {
  return (count + kMaxVectorLanes - 1) / kMaxVectorLanes * kMaxVectorLanes;
}

/// A zero-initialized, aligned float array with kMaxVectorLanes floats of padding. Kernels load
/// whole vectors and can read past the end of their arguments, so every array passed to a kernel
/// must be stored in a Buffer.
class Buffer {
 public:
  explicit Buffer(std::ptrdiff_t size = 0) : values_(size + kMaxVectorLanes) {}
  Buffer(std::ptrdiff_t row_count, std::ptrdiff_t column_count)
      : Buffer(row_count * column_count) {}
  explicit Buffer(const std::vector<float>& values) : Buffer(std::ssize(values)) {
    std::ranges::copy(values, data());
  }

  std::size_t size() const { return values_.size() - kMaxVectorLanes; }
  float* data() { return values_.data(); }
  const float* data() const { return values_.data(); }
  std::span<float> as_span() { return {data(), size()}; }
  std::span<const float> as_span() const { return {data(), size()}; }
  float& operator[](std::ptrdiff_t index) { return values_[index]; }
  float operator[](std::ptrdiff_t index) const { return values_[index]; }

 private:
  hwy::AlignedVector<float> values_;
};

/// A table of offsets into an array, in floats.
using Offsets = std::vector<int>;

/// Returns {0, stride, 2 * stride, ...}, with `count` entries.
inline Offsets make_strided_offsets(int count, int stride) {
  Offsets offsets(count);
  for (int i = 0; i < count; ++i) offsets[i] = i * stride;
  return offsets;
}

/// Returns base + outer[i] + inner[j] for all i and j, with j varying fastest.
inline Offsets make_nested_offsets(const Offsets& outer, const Offsets& inner, int base = 0) {
  Offsets offsets;
  offsets.reserve(outer.size() * inner.size());
  for (const int outer_offset : outer) {
    for (const int inner_offset : inner) offsets.push_back(base + outer_offset + inner_offset);
  }
  return offsets;
}

/// Returns the entries of the first `image_count` images of `table`, which has an equal number of
/// consecutive entries for each of `group_size` images.
inline std::span<const int> slice_image_offsets(const Offsets& table, int image_count,
                                                int group_size) {
  return std::span(table).first(table.size() / group_size * image_count);
}

}  // namespace lehr
