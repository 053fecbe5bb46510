// Assignment of concurrent trials (worker slots) to GPUs.
#pragma once

#include <optional>
#include <vector>

namespace lehr {

/// Returns the GPU index of each slot, distributing the slots in proportion to `free_bytes`. A GPU
/// with no free bytes gets none. If `slot_count` is not given, slots are added, up to `max_count`,
/// while memory headroom remains for trials that need more than `trial_bytes`.
std::vector<int> assign_gpus(const std::vector<double>& free_bytes, double trial_bytes,
                             int max_count, std::optional<int> slot_count);

}  // namespace lehr
