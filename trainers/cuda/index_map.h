// Maps a linear index to a memory offset, with no lookup table and no hardware division.
#pragma once

#include <bit>
#include <cstdint>

namespace lehr::cuda {

/// Divides by a constant with a multiplication and a shift. Exact for dividends in [0, 2^31).
struct Divisor {
  std::uint32_t multiplier = 1;
  std::uint32_t shift = 0;

  constexpr int divide(int dividend) const {
    return static_cast<int>(std::uint64_t{static_cast<std::uint32_t>(dividend)} * multiplier >>
                            shift);
  }
};

inline Divisor make_divisor(int value) {
  const auto divisor = static_cast<std::uint32_t>(value);
  const std::uint32_t shift = 31 + std::bit_width(divisor - 1);
  return {static_cast<std::uint32_t>(((std::uint64_t{1} << shift) + divisor - 1) / divisor), shift};
}

/// The offsets of a strided array of up to three dimensions, in row-major order.
struct alignas(16) IndexMap {
  // Unsigned, because the terms may wrap around although their sum does not.
  std::uint32_t origin = 0;
  std::uint32_t stride = 1;
  std::uint32_t middle_carry = 0;
  std::uint32_t outer_carry = 0;
  Divisor middle;
  Divisor outer;

  constexpr int get_offset(int index) const {
    return static_cast<int>(origin + index * stride + middle.divide(index) * middle_carry +
                            outer.divide(index) * outer_carry);
  }
};

struct Dimension {
  int size = 1;
  int stride = 0;
};

/// The outermost dimension is unbounded, so it has only a stride.
inline IndexMap make_index_map(int origin, int outer_stride, Dimension middle = {},
                               Dimension inner = {}) {
  const auto wrap = [](std::int64_t value) { return static_cast<std::uint32_t>(value); };
  return {.origin = wrap(origin),
          .stride = wrap(inner.stride),
          .middle_carry = wrap(middle.stride - std::int64_t{inner.size} * inner.stride),
          .outer_carry = wrap(outer_stride - std::int64_t{middle.size} * middle.stride),
          .middle = make_divisor(inner.size),
          .outer = make_divisor(inner.size * middle.size)};
}

constexpr int divide_up(int dividend, int divisor) { return (dividend + divisor - 1) / divisor; }
constexpr int round_up(int value, int multiple) { return divide_up(value, multiple) * multiple; }

}  // namespace lehr::cuda
