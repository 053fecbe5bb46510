// Deterministic downsampling: evenly spaced subsets of an index range.
#pragma once

#include <algorithm>
#include <vector>

namespace lehr {

/// Returns `min(count, max_count)` evenly spaced indices in [0, count), starting with 0.
inline std::vector<int> sample_indices(std::size_t count, std::size_t max_count) {
  std::vector<int> indices(std::min(count, max_count));
  for (std::size_t i = 0; i < indices.size(); ++i)
    indices[i] = static_cast<int>(i * count / indices.size());
  return indices;
}

/// Like sample_indices(), with the last index replaced by `count - 1`.
inline std::vector<int> sample_indices_with_last(std::size_t count, std::size_t max_count) {
  std::vector<int> indices = sample_indices(count, max_count);
  if (!indices.empty()) indices.back() = static_cast<int>(count) - 1;
  return indices;
}

}  // namespace lehr
