// An LRU cache of examples in GPU memory, shared between trials.
#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

namespace lehr {

/// Thread-safe. Unused entries are evicted, least recently used first, beyond a size limit.
template <typename Value>
class ExampleCache {
 public:
  explicit ExampleCache(double free_bytes)
      : max_unused_bytes_(static_cast<std::size_t>(std::min(free_bytes / 8, kMaxUnusedBytes))) {}

  /// Calls `upload` unless the value is cached. An empty `key` is never cached. Only callers with
  /// the same key wait for each other.
  std::shared_ptr<const Value> get(const std::string& key, std::size_t byte_count,
                                   const auto& upload) {
    if (key.empty()) return std::make_shared<const Value>(upload());
    const std::shared_ptr<Entry> entry = find_or_insert(key, byte_count);
    const std::scoped_lock lock(entry->mutex);
    const Value& value = entry->value ? *entry->value : entry->value.emplace(upload());
    return {entry, &value};
  }

  void clear_unused() {
    const std::scoped_lock lock(mutex_);
    evict_unused(0);
  }

 private:
  static constexpr double kMaxUnusedBytes = 4e9;
  // Each entry counts as at least max_unused_bytes_ / kMaxUnusedEntries, which bounds the entry
  // count.
  static constexpr std::size_t kMaxUnusedEntries = 256;

  struct Entry {
    std::string key;
    std::size_t byte_count = 0;
    std::mutex mutex;
    std::optional<Value> value;
  };

  std::shared_ptr<Entry> find_or_insert(const std::string& key, std::size_t byte_count) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = std::ranges::find(entries_, key, &Entry::key); found != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, found);
      return *found;
    }
    evict_unused(max_unused_bytes_);
    return entries_.emplace_front(
        std::make_shared<Entry>(key, std::max(byte_count, max_unused_bytes_ / kMaxUnusedEntries)));
  }

  void evict_unused(std::size_t max_bytes) {
    std::size_t unused_bytes = 0;
    entries_.remove_if([&](const std::shared_ptr<Entry>& entry) {
      if (entry.use_count() > 1) return false;
      unused_bytes += entry->byte_count;
      return unused_bytes > max_bytes;
    });
  }

  std::size_t max_unused_bytes_;
  std::list<std::shared_ptr<Entry>> entries_;  // The most recently used first.
  std::mutex mutex_;
};

}  // namespace lehr
