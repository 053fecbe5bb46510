// A memory-bounded LRU cache of computed features, shared by a worker's trials.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace lehr {

/// Not thread-safe: each worker has its own cache.
class FeatureCache {
 public:
  using Rows = std::shared_ptr<const std::vector<float>>;

  explicit FeatureCache(std::size_t max_bytes) : max_float_count_(max_bytes / sizeof(float)) {}

  /// Returns the matrix stored under `key`, which has `row_size` values per row. On a miss, evicts
  /// the least recently used entries that no caller references, and calls `compute_rows` to fill
  /// the new entry. If the memory limit does not allow `row_count` rows, the entry has only the
  /// leading rows that fit.
  Rows get_or_compute(const std::string& key, std::size_t row_count, std::size_t row_size,
                      const std::function<void(std::span<float>)>& compute_rows);

 private:
  struct Entry {
    std::string key;
    Rows rows;
  };

  std::size_t max_float_count_;
  std::size_t float_count_ = 0;
  std::list<Entry> entries_;  // Least recently used first.
};

}  // namespace lehr
