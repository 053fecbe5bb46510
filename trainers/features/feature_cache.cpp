#include "trainers/features/feature_cache.h"

#include <algorithm>

namespace lehr {
namespace {

// Bounds the number of small entries: keys never repeat if a feature setting is continuous.
constexpr std::size_t kMaxEntries = 1024;

}  // namespace

FeatureCache::Rows FeatureCache::get_or_compute(
    const std::string& key, std::size_t row_count, std::size_t row_size,
    const std::function<void(std::span<float>)>& compute_rows) {
  if (const auto cached = std::ranges::find(entries_, key, &Entry::key); cached != entries_.end()) {
    entries_.splice(entries_.end(), entries_, cached);
    return cached->rows;
  }
  const auto is_full = [&] {
    return float_count_ + row_count * row_size > max_float_count_ || entries_.size() >= kMaxEntries;
  };
  for (auto next = entries_.begin(); next != entries_.end() && is_full();) {
    const auto entry = next++;
    if (entry->rows.use_count() > 1) continue;
    float_count_ -= entry->rows->size();
    entries_.erase(entry);
  }
  std::vector<float> rows(std::min(row_count, (max_float_count_ - float_count_) / row_size) *
                          row_size);
  compute_rows(rows);
  float_count_ += rows.size();
  return entries_.emplace_back(key, std::make_shared<std::vector<float>>(std::move(rows))).rows;
}

}  // namespace lehr
