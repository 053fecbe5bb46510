// Access to the in-memory bytes of numeric arrays, for binary serialization and hashing.
#pragma once

#include <bit>
#include <string_view>
#include <vector>

namespace lehr {

static_assert(std::endian::native == std::endian::little,
              "lehr writes little-endian file formats without byte swapping");

/// Returns a view of the little-endian bytes of `values`, which must outlive the view.
template <typename T>
std::string_view as_bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

}  // namespace lehr
