// A labeled dataset for training or scoring, whose inputs are computed on demand.
#pragma once

#include <functional>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "base/index_sampling.h"

namespace lehr {

struct WindowSource;

struct Examples {
  /// Within a process, equal keys identify equal examples. An empty key disables caching.
  std::string cache_key;
  std::vector<int> labels;
  std::vector<int> recording_indices;  ///< Each example's recording, as an index in the data plan.
  /// Writes the inputs of the examples at `indices` consecutively, each in the model's input shape.
  std::function<void(std::span<const int> indices, float* output)> gather;
  const WindowSource* source = nullptr;  ///< May be null. Owned by `gather`.

  int get_count() const { return static_cast<int>(labels.size()); }

  /// Returns 0, 1, ..., get_count() - 1.
  std::vector<int> list_indices() const { return sample_indices(labels.size(), labels.size()); }
};

/// Calls `callback` with consecutive batches of `batch_size` items. The last batch may be smaller.
template <typename T>
void for_each_batch(std::span<const T> items, std::size_t batch_size, auto&& callback) {
  for (std::size_t first = 0; first < items.size(); first += batch_size) {
    callback(items.subspan(first, std::min(batch_size, items.size() - first)));
  }
}

}  // namespace lehr
