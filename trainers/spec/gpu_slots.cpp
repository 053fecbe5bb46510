#include "trainers/spec/gpu_slots.h"

#include <algorithm>

namespace lehr {
namespace {

// With more slots, the search loses more sample efficiency to pending trials than the GPU is likely
// to gain in throughput.
constexpr int kMaxSlotsPerGpu = 16;
// Slots share a GPU only if each has this multiple of `trial_bytes`.
constexpr double kMemoryHeadroomFactor = 4;

}  // namespace

std::vector<int> assign_gpus(const std::vector<double>& free_bytes, double trial_bytes,
                             int max_count, std::optional<int> slot_count) {
  std::vector<int> slot_gpus;
  std::vector<int> slots_per_gpu(free_bytes.size());
  while (std::ssize(slot_gpus) < slot_count.value_or(max_count)) {
    std::optional<int> best_gpu;
    // With one more slot on that GPU.
    const auto get_bytes_per_slot = [&](int gpu) {
      return free_bytes[gpu] / (slots_per_gpu[gpu] + 1);
    };
    for (int gpu = 0; gpu < std::ssize(free_bytes); ++gpu) {
      const bool has_capacity =
          slots_per_gpu[gpu] < kMaxSlotsPerGpu &&
          get_bytes_per_slot(gpu) >=
              (slots_per_gpu[gpu] > 0 ? kMemoryHeadroomFactor : 1) * trial_bytes;
      if (free_bytes[gpu] > 0 && (slot_count || has_capacity || slot_gpus.empty()) &&
          (!best_gpu || get_bytes_per_slot(gpu) > get_bytes_per_slot(*best_gpu)))
        best_gpu = gpu;
    }
    if (!best_gpu) break;
    slot_gpus.push_back(*best_gpu);
    ++slots_per_gpu[*best_gpu];
  }
  return slot_gpus;
}

}  // namespace lehr
